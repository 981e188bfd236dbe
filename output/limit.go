package output

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/home"
	"mcpq/internal/system/outfile"
	"mcpq/internal/wire/rawjson"
)

// This file implements --max-output, which saves a large result to a file so that it does not fill an agent's context.

const (
	// A saved result is removed once it is older than savedFor. The oldest results are also removed when the total size exceeds maxSaved.
	savedFor = 7 * 24 * time.Hour
	maxSaved = 512 << 20
)

// A limitedOutput buffers the first limit bytes of the output, and only counts the rest.
type limitedOutput struct {
	limit, total int
	head         []byte
	path         string
	// pending holds the results that are not yet in the file. The file is created only when many are pending or they must be saved.
	pending []rawjson.Value
	file    *outfile.File
	err     error
	shape   string
}

func (l *limitedOutput) Write(p []byte) (int, error) {
	l.head, l.total = append(l.head, p[:min(len(p), l.limit-len(l.head))]...), l.total+len(p)
	return len(p), nil
}

func newSavedPath() (string, error) {
	folder, err := home.Cache()
	return filepath.Join(folder, "results", strings.ToLower(rand.Text()[:10])+".json"), err
}

func lastLine(path string) string { return "full result: " + path + "\n" }

// checkOutputLimit fails if results could not be saved, or their path could not be printed.
func checkOutputLimit(limit int) error {
	path, err := newSavedPath()
	if least := len(lastLine(path)); err == nil && limit < least {
		return fault.Usage.Errorf("--max-output must be at least %d, to hold the path of the saved result", least)
	}
	return cmp.Or(err, home.Unwritable(os.MkdirAll(filepath.Dir(path), 0o700)))
}

// limit prints a result with write, subject to MaxOutput.
func (p *Printer) limit(ctx context.Context, result rawjson.Value, write func(context.Context, rawjson.Value) error) error {
	return p.withinLimit(func() error {
		if p.limited == nil {
			return write(ctx, result)
		}
		p.limited.keep(result)
		err := write(ctx, result)
		if fault.KindOf(err) == fault.Failed && len(err.Error()) > p.MaxOutput { // A tool's error text also counts towards the limit.
			p.limited.total = max(p.limited.total, len(err.Error()))
			return fault.Failed.Errorf("%s...", validPrefix([]byte(err.Error()), p.MaxOutput/2))
		}
		return err
	})
}

// withinLimit buffers what write prints. It then prints that output if it fits MaxOutput, and otherwise saves the results and
// prints a summary.
func (p *Printer) withinLimit(write func() error) error {
	if p.MaxOutput == 0 || !p.isToStdout() || p.limited != nil {
		return write()
	}
	path, err := newSavedPath()
	if err != nil {
		return err
	}
	l := &limitedOutput{limit: p.MaxOutput, path: path}
	p.limited = l
	err = write()
	p.limited = nil
	defer l.discard()
	out := p.Stdout()
	if l.total <= l.limit {
		_, _ = out.Write(l.head) // Flush reports it.
	} else if unsaved := l.save(); unsaved != nil {
		l.printResults(out)
		err = cmp.Or(err, divertedError(unsaved))
	} else {
		_, _ = out.WriteString(l.summary()) // Flush reports it.
	}
	return cmp.Or(err, WriteError(out.Flush()))
}

func (l *limitedOutput) keep(result rawjson.Value) {
	const mostPending = 16
	if l.shape == "" {
		if data := DataOf(result); data != nil {
			l.shape = "shape of data: " + shapeOf(data, shapeDepth)
		} else {
			l.shape = "shape of the result: " + shapeOf(result, shapeDepth)
		}
	}
	if l.pending = append(l.pending, result); len(l.pending) > mostPending {
		l.flush()
	}
}

// flush writes the pending results to the file. Results that cannot be written stay in pending.
func (l *limitedOutput) flush() {
	if l.file == nil && l.err == nil {
		l.file, l.err = outfile.Create(l.path, 0o600)
	}
	for len(l.pending) > 0 && l.err == nil {
		if _, l.err = l.file.Write(append(slices.Clip(l.pending[0].OneLine()), '\n')); l.err == nil {
			l.pending = l.pending[1:]
		}
	}
}

func (l *limitedOutput) save() error {
	removeOldResults(filepath.Dir(l.path))
	if l.flush(); l.err != nil {
		return l.err
	}
	return l.file.Commit()
}

func (l *limitedOutput) discard() {
	if l.file != nil {
		l.file.Discard()
	}
}

// printResults prints in full the results that could not be saved, because they may be the only record of a call.
func (l *limitedOutput) printResults(out *Sink) {
	if l.file != nil {
		if written, _ := l.file.CopyTo(textWriter{out}); written > 0 { // The caller already reports the failure to save.
			out.string("\n")
		}
	}
	for _, result := range l.pending {
		out.json(result, false)
		out.string("\n")
	}
}

// summary returns the text to print in place of the output, within the limit. The saved file's path has first priority, then
// the size and the shape of the data. The beginning of the output fills the remaining space.
func (l *limitedOutput) summary() string {
	end := lastLine(l.path)
	if cut := fmt.Sprintf("[cut from %d bytes; filter it with: mcpq show PATH -q FILTER]\n", l.total); len(cut+end) <= l.limit/2 {
		end = cut + end
	}
	if room := (l.limit - len(end)) / 2; room > len("shape of the result: {") {
		end = validPrefix([]byte(Escape(l.shape)), room-1) + "\n" + end
	}
	head := validPrefix(l.head, max(l.limit-len(end)-1, 0))
	if head == "" {
		return end
	}
	return strings.TrimSuffix(head, "\n") + "\n" + end
}

// validPrefix returns up to size bytes of text, and stops at the first byte that is not UTF-8.
func validPrefix(text []byte, size int) string {
	end := 0
	for end < len(text) {
		r, width := utf8.DecodeRune(text[end:])
		if end+width > size || r == utf8.RuneError && width == 1 {
			break
		}
		end += width
	}
	return string(text[:end])
}

const shapeDepth = 4

// shapeOf describes the structure and types of a value. An array is shown as its length and the shape of its first element.
func shapeOf(value rawjson.Value, depth int) string {
	const mostMembers = 40
	switch value.Kind() {
	case rawjson.Object:
		var members []string
		for name, member := range value.Members() {
			if depth == 0 || len(members) == mostMembers {
				members = append(members, "...")
				break
			}
			members = append(members, truncate(string(name), 60)+": "+shapeOf(member, depth-1))
		}
		return "{" + strings.Join(members, ", ") + "}"
	case rawjson.Array:
		count, first := 0, "..."
		for element := range value.Elements() {
			if count++; count == 1 && depth > 0 {
				first = shapeOf(element, depth-1)
			}
		}
		if count == 0 {
			return "[]"
		}
		return fmt.Sprintf("[%d x %s]", count, first)
	default:
		return string(value.Kind())
	}
}

// removeOldResults enforces savedFor and maxSaved. It ignores errors, because it runs again when the next result is saved.
func removeOldResults(folder string) {
	entries, _ := os.ReadDir(folder)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, file := range files {
		isFinished := filepath.Ext(file.Name()) == ".json"
		if total += file.Size(); total > maxSaved && isFinished || time.Since(file.ModTime()) > savedFor {
			_ = os.Remove(filepath.Join(folder, file.Name()))
		}
	}
}
