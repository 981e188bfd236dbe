// Package trace records messages as JSON Lines, in a file that processes can share.
package trace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"mcpq/internal/system/outfile"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
)

// File is a trace. It is safe for concurrent use, and is closed by exiting.
type File struct {
	out     *os.File
	secrets *secret.Set
	warn    func(string)
	warned  sync.Once
}

// New returns a trace that goes to out. Warn hears of the first failure to write it.
func New(out *os.File, secrets *secret.Set, warn func(string)) *File {
	return &File{out: out, secrets: secrets, warn: warn}
}

// Open opens a file for a trace. It empties an earlier trace, unless another process is writing that, and refuses any
// other file. Every writer holds a shared lock, so whoever gets an exclusive one is alone.
func Open(path string) (*os.File, error) {
	file, err := outfile.Append(path)
	if err != nil || outfile.IsStream(path) {
		return file, err
	}
	const lineStart = `{"time":"`
	start, _ := io.ReadAll(io.NewSectionReader(file, 0, 100)) // A file that cannot be read cannot be told from a trace.
	if len(start) > 0 && (!bytes.HasPrefix(start, []byte(lineStart)) || !bytes.Contains(start, []byte(`"direction"`))) {
		err = fmt.Errorf("%s is not a trace, and has been left as it is; name another file", path)
	} else if isOnlyWriter(file) {
		err = os.Truncate(path, 0)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	joinWriters(file)
	return file, nil
}

// Record appends a message in one write, so that the lines of several writers never mix.
func (f *File) Record(sent bool, message rawjson.Value) { f.add(sent, "message", message.OneLine()) }

// RecordText is Record for what may not be JSON, which it then gives as "text".
func (f *File) RecordText(sent bool, text []byte) {
	if message, err := rawjson.Parse(text); err == nil {
		f.Record(sent, message)
	} else {
		f.add(sent, "text", rawjson.Quote(text))
	}
}

// RecordStray appends what a server has written among its messages.
func (f *File) RecordStray(text []byte) { f.add(false, "text", rawjson.Quote(text)) }

// RecordHTTP appends the first line and the headers of an HTTP request or response.
func (f *File) RecordHTTP(sent bool, lines []string) { f.add(sent, "http", rawjson.Of(lines)) }

func (f *File) add(sent bool, member string, value rawjson.Value) {
	direction := "received"
	if sent {
		direction = "sent"
	}
	line := rawjson.NewObject().WithText("time", time.Now().UTC().Format(time.RFC3339Nano)).
		WithText("direction", direction).With(member, f.secrets.RedactJSON(value))
	if _, err := f.out.Write(append(line, '\n')); err != nil { // A trace is not worth failing a call for.
		f.warned.Do(func() { f.warn(fmt.Sprintf("the trace is incomplete: %v", err)) })
	}
}
