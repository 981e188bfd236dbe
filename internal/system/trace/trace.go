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

// File is a trace file. It is safe for concurrent use, and stays open until the process exits.
type File struct {
	out     *os.File
	secrets *secret.Set
	warn    func(string)
	warned  sync.Once
}

// New returns a trace that writes to out. The warn function is called for the first write error.
func New(out *os.File, secrets *secret.Set, warn func(string)) *File {
	return &File{out: out, secrets: secrets, warn: warn}
}

// Open opens a file for a trace. It truncates an earlier trace, unless another process is still writing to it, and refuses a
// file that is not a trace. Every writer holds a shared lock, so a process that can get an exclusive lock is the only writer.
func Open(path string) (*os.File, error) {
	file, err := outfile.Append(path)
	if err != nil || outfile.IsStream(path) {
		return file, err
	}
	const lineStart = `{"time":"`
	start, _ := io.ReadAll(io.NewSectionReader(file, 0, 100)) // An unreadable file is assumed to be a trace.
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

// RecordText is Record for data that may not be JSON. Such data is recorded under the key "text".
func (f *File) RecordText(sent bool, text []byte) {
	if message, err := rawjson.Parse(text); err == nil {
		f.Record(sent, message)
	} else {
		f.add(sent, "text", rawjson.Quote(text))
	}
}

// RecordStray appends text that a server wrote among its messages, but that is not JSON-RPC.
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
