package output

import (
	"bufio"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/outfile"
)

// This file writes a command's output (the payload) to stdout, or to the file named by -o.

// partialSuffix is added to the file name when the output is incomplete or fails a check, and so must not replace the file.
const partialSuffix = ".partial"

// Sink is where a payload is being written.
type Sink struct {
	*bufio.Writer
	terminal, color bool
	file            *fileWriter
}

// Stdout returns a Sink for a payload that comes a line at a time. The caller flushes it.
func (s *Streams) Stdout() *Sink {
	return &Sink{Writer: bufio.NewWriterSize(s.Out, 64<<10), terminal: IsTerminal(s.Out), color: hasColor(s.Out)}
}

// Diverted returns the error that redirected the payload from its file to stdout, or nil. After such an error, the caller
// should stop writing soon.
func (s *Sink) Diverted() error {
	if s.file == nil {
		return nil
	}
	return s.file.failure
}

// A fileWriter falls back to stdout if writing its file fails, because the payload may be the only record of a call.
type fileWriter struct {
	*outfile.File
	streams *Streams
	stdout  *Sink
	failure error
}

func (w *fileWriter) Write(p []byte) (n int, err error) {
	if w.failure == nil {
		if n, err = w.File.Write(p); err == nil || !w.IsStaged() {
			return n, err
		}
		w.divert(err)
	}
	w.stdout.string(string(p[n:]))
	return len(p), w.stdout.Flush()
}

func (w *fileWriter) divert(cause error) {
	w.failure, w.stdout = divertedError(cause), w.streams.Stdout()
	if _, err := w.CopyTo(textWriter{w.stdout}); cmp.Or(err, w.stdout.Flush()) != nil {
		w.failure = WriteError(cause)
	}
}

func divertedError(cause error) error {
	if path, ok := errors.AsType[*fs.PathError](cause); ok { // Drop the path, which is the temporary file's.
		cause = path.Err
	}
	return fault.Output.Errorf("cannot write the output to its file: %w; it has gone to stdout instead", cause)
}

// A textWriter writes to a Sink, and escapes control characters if the Sink is a terminal.
type textWriter struct{ sink *Sink }

func (w textWriter) Write(p []byte) (int, error) {
	w.sink.string(string(p))
	return len(p), nil
}

func (p *Printer) passesCheck() bool { return p.Check == nil || p.Check() == nil }

// writePayload writes a whole payload, to stdout or to Path.
func (p *Printer) writePayload(write func(*Sink) error) error {
	return p.Stream(func(out *Sink) (bool, error) {
		err := write(out)
		return err == nil && p.passesCheck(), err
	})
}

// CheckDestination returns an error if Path is not writable. Use it before a call, so that the call's result is not left with nowhere to go.
func (p *Printer) CheckDestination() error {
	if p.MaxOutput > 0 && p.isToStdout() {
		return checkOutputLimit(p.MaxOutput)
	}
	path := p.Path
	if isFolder(path) {
		for path = filepath.Clean(path); !exists(path) && path != filepath.Dir(path); {
			path = filepath.Dir(path)
		}
		path = filepath.Join(path, "result")
	}
	// Opening and closing a named pipe would send EOF to its reader.
	if info, err := os.Stat(path); path == "" || path == "-" || err == nil && !info.IsDir() && outfile.IsStream(path) {
		return nil
	}
	file, err := outfile.Create(path, 0o600)
	if err == nil {
		defer file.Discard()
		_, err = file.WriteString("\n") // An empty file can be created even on a full disk.
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fault.Local.Errorf("cannot write the output to %s: %w", p.Path, failure.Err)
	}
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Stream writes a payload that is produced a piece at a time. If write reports that the payload is incomplete, the file at Path
// is left unchanged, and the payload is saved beside it with partialSuffix.
func (p *Printer) Stream(write func(*Sink) (isWhole bool, err error)) error {
	p.ClearStatus()
	switch {
	case p.series != nil && p.series.out != nil:
		_, err := write(p.series.out)
		return WriteError(cmp.Or(err, p.series.out.Flush()))
	case p.limited != nil:
		out := &Sink{Writer: bufio.NewWriter(p.limited), terminal: IsTerminal(p.Out)}
		_, err := write(out)
		return cmp.Or(err, out.Flush())
	case p.isToStdout():
		return p.toStdout(write)
	}
	path, file, err := p.create(p.payloadName())
	if err != nil {
		return cmp.Or(p.toStdout(write), divertedError(err))
	}
	defer file.Discard()
	w := &fileWriter{File: file, streams: p.Streams}
	out := &Sink{Writer: bufio.NewWriter(w), file: w}
	isWhole, err := write(out)
	if err = cmp.Or(err, out.Flush(), w.failure); err != nil {
		return WriteError(err)
	}
	if err = p.commit(file, path, isWhole); err != nil && file.IsStaged() {
		w.divert(err)
		return w.failure
	}
	return WriteError(err)
}

// payloadName is the name of the payload's file if Path is a folder.
func (p *Printer) payloadName() string { return "result." + cmp.Or(p.Format, "json") }

// ImpliedFiles returns the files besides Path itself that writing a payload may replace or remove.
func (p *Printer) ImpliedFiles() []string {
	switch inFolder := filepath.Join(p.Path, p.payloadName()); {
	case p.isToStdout():
		return nil
	case p.SavesInFolder():
		return []string{inFolder, inFolder + partialSuffix}
	default:
		return []string{p.Path + partialSuffix}
	}
}

func (p *Printer) toStdout(write func(*Sink) (bool, error)) error {
	out := p.Stdout()
	_, err := write(out)
	return WriteError(cmp.Or(err, out.Flush()))
}

// create starts writing the file at Path. If Path is a folder, it starts the file called name in that folder.
func (p *Printer) create(name string) (path string, _ *outfile.File, _ error) {
	if path = p.Path; isFolder(path) {
		if err := os.MkdirAll(path, 0o777); err != nil {
			return "", nil, err
		}
		path = filepath.Join(path, name)
	}
	file, err := outfile.Create(path, 0o666)
	return path, file, err
}

func (p *Printer) commit(file *outfile.File, path string, isWhole bool) (err error) {
	switch partial := path + partialSuffix; {
	case !file.IsStaged():
		return file.Commit()
	case isWhole:
		if err = file.Commit(); err == nil {
			_ = os.Remove(partial) // A partial file exists only if an earlier run failed.
		}
	default:
		if err = file.CommitAs(partial); err == nil {
			p.Notef("%s is left as it was, and the output is in %s", path, partial)
		}
	}
	return err
}

func (p *Printer) isToStdout() bool { return p.Path == "" || p.Path == "-" }
