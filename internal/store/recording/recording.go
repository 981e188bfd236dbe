// Package recording reads and writes recordings of exchanges as JSON Lines. Each line holds one complete exchange and the
// format version, so many processes can append to one file, and a crash loses only the last line. Package replay serves a
// recording.
package recording

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"mcpq/internal/system/home"
	"mcpq/internal/system/outfile"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
)

const (
	kind = "mcpq exchange"
	// lineStart is how every line begins, whatever its version.
	lineStart = `{"kind":"` + kind + `"`
	maxSize   = 1 << 30
	maxLine   = 192 << 20
)

// An Exchange is a request, its related messages, and its answer. A subscription may have no answer.
type Exchange struct {
	Request, Answer rawjson.Value
	Related         []rawjson.Value
	// Sought names the single item that a list request was looking up. It is only read, for recordings that store it
	// separately. Add does not write it, because the request itself carries the name.
	Sought string
}

// A Writer appends exchanges to a recording. It is safe for concurrent use. Its file stays open until the process exits.
type Writer struct {
	file    *os.File
	secrets *secret.Set
	warn    func(string)
	warned  sync.Once
	// masked holds the parts of exchanges for which the user has already been warned about a redacted credential.
	masked sync.Map
}

// Append opens or creates a recording. It refuses an existing file that is not a recording. The warn function is called for the
// first exchange that cannot be recorded, and when a credential is redacted.
func Append(path string, secrets *secret.Set, warn func(string)) (*Writer, error) {
	file, err := outfile.Append(path)
	if err != nil {
		return nil, err
	}
	const enough = 4096
	start, _ := io.ReadAll(textfile.NewReader(io.NewSectionReader(file, 0, enough))) // This fails for a pipe, which counts as empty.
	if !beginsLikeOne(start) {
		return nil, errors.Join(fmt.Errorf("%s is not a recording, and has been left as it is; name another file", path), file.Close())
	}
	return &Writer{file: file, secrets: secrets, warn: warn}, nil
}

// beginsLikeOne skips the lines that a full disk may have cut short. One of those is "{", with which other JSON files begin too.
func beginsLikeOne(text []byte) bool {
	for line := range bytes.Lines(text) {
		if line = bytes.TrimSpace(line); !strings.HasPrefix(lineStart, string(line)) {
			return bytes.HasPrefix(line, []byte(lineStart))
		}
	}
	return true
}

// Add appends in one write, so that the lines of several writers never mix.
func (w *Writer) Add(x Exchange) {
	line := rawjson.NewObject().WithText("kind", kind).With("version", rawjson.Int(home.FormatVersion))
	line = line.With("request", w.clean(x, "request", x.Request))
	if x.Related != nil {
		line = line.With("related", w.clean(x, "notifications", rawjson.ArrayOf(x.Related...)))
	}
	if x.Answer != nil {
		line = line.With("answer", w.clean(x, "answer", x.Answer))
	}
	if len(line) > maxLine {
		w.Lose(textfile.TooLarge("an exchange", maxLine).Error())
	} else if _, err := w.file.Write(slices.Concat(w.endOfCutLine(), line, []byte("\n"))); err != nil {
		w.Lose(err.Error())
	}
}

// Lose warns, once, that the recording is incomplete. That is not a reason to fail the call.
func (w *Writer) Lose(reason string) {
	w.warned.Do(func() { w.warn("the recording is incomplete: " + reason) })
}

// clean redacts credentials, and warns about that once for each tool, prompt or method.
func (w *Writer) clean(x Exchange, part string, message rawjson.Value) rawjson.Value {
	line := message.OneLine()
	cleaned := w.secrets.RedactJSON(line)
	if !bytes.Equal(cleaned, line) {
		where := strings.TrimSpace(fmt.Sprintf("the %s of %s %s", part, x.Request.Get("method").Text(), x.Request.Get("params", "name").Text()))
		if _, isTold := w.masked.LoadOrStore(where, true); !isTold {
			w.warn("the recording has a credential masked in " + where + ", so a replay has [redacted] there")
		}
	}
	return cleaned
}

// endOfCutLine returns a newline if the file ends in a partial line, as after a crash, so that the next line is not corrupted too.
func (w *Writer) endOfCutLine() []byte {
	last := []byte("\n")
	if info, err := w.file.Stat(); err == nil && info.Size() > 0 {
		_, _ = w.file.ReadAt(last, info.Size()-1) // If this fails, assume that the line is complete.
	}
	if last[0] == '\n' {
		return nil
	}
	return []byte("\n")
}

// Read returns the complete exchanges of a recording, and warns about damaged lines.
func Read(path string, warn func(string)) (all []Exchange, err error) {
	file, err := textfile.Open(path, maxSize)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var damaged []int
	limited := &io.LimitedReader{R: textfile.NewReader(file), N: maxSize + 1} // Open cannot check a pipe's size.
	for i, lines := 0, frame.NewReader(limited, maxLine); ; i++ {
		line, err := lines.Line()
		if errors.Is(err, io.EOF) {
			break
		}
		switch _, isTooLarge := frame.IsTooLarge(err); {
		case limited.N == 0:
			return nil, textfile.TooLarge(path, maxSize)
		case isTooLarge:
			return nil, textfile.TooLarge(fmt.Sprintf("line %d of %s", i+1, path), maxLine)
		case err != nil:
			return nil, err
		}
		entry, err := textfile.JSON(line)
		switch line = bytes.TrimSpace(line); {
		case len(line) == 0, line[0] == '#', bytes.HasPrefix(line, []byte("//")):
		case err != nil || !entry.Get("kind").Is(kind) || entry.Get("request", "method") == nil:
			damaged = append(damaged, i+1)
		case home.CheckVersion(path, entry) != nil:
			return nil, home.CheckVersion(path, entry)
		default:
			all = append(all, Exchange{entry.Get("request"), entry.Get("answer"), slices.Collect(entry.Get("related").Elements()), entry.Get("sought").Text()})
		}
	}
	if all == nil {
		return nil, fmt.Errorf("%s is not a recording, or has no whole exchange on a line; make one with --record FILE", path)
	}
	if damaged != nil {
		warn(fmt.Sprintf("%s: line %d is cut short or damaged; damaged lines are skipped (%d in all)", path, damaged[0], len(damaged)))
	}
	return all, nil
}
