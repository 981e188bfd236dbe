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

// This file takes a payload to stdout or to the file of -o.

// partialSuffix is added to a file's name, for an output that must not take its place.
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

// Diverted returns why the payload has gone to stdout in place of its file, or nil. The writer should then end it soon.
func (s *Sink) Diverted() error {
	if s.file == nil {
		return nil
	}
	return s.file.failure
}

// A fileWriter turns to stdout if its file fails, since the payload may be the only record of a call.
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
	if path, ok := errors.AsType[*fs.PathError](cause); ok { // It names the temporary file.
		cause = path.Err
	}
	return fault.Output.Errorf("cannot write the output to its file: %w; it has gone to stdout instead", cause)
}

// A textWriter escapes for a terminal, as the Sink's own methods do.
type textWriter struct{ sink *Sink }

func (w textWriter) Write(p []byte) (int, error) {
	w.sink.string(string(p))
	return len(p), nil
}

func (p *Printer) passesCheck() bool { return p.Check == nil || p.Check() == nil }

// to writes a whole payload, to stdout or to Path.
func (p *Printer) to(write func(*Sink) error) error {
	return p.Stream(func(out *Sink) (bool, error) {
		err := write(out)
		return err == nil && p.passesCheck(), err
	})
}

// CheckDestination fails if nothing could be written to Path. It is for use before a call, whose result would otherwise have nowhere to go.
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
	if info, err := os.Stat(path); path == "" || path == "-" || err == nil && !info.IsDir() && outfile.IsStream(path) { // Opening a pipe would end its reader.
		return nil
	}
	file, err := outfile.Create(path, 0o600)
	if err == nil {
		defer file.Discard()
		_, err = file.WriteString("\n") // A full disk may still make an empty file.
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

// Stream writes a payload that comes a piece at a time. If write says that it is
// only a part, the file at Path stays as it was, and the part is put beside it.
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
	path, file, err := p.create("result." + cmp.Or(p.Format, "json"))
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

func (p *Printer) toStdout(write func(*Sink) (bool, error)) error {
	out := p.Stdout()
	_, err := write(out)
	return WriteError(cmp.Or(err, out.Flush()))
}

// create starts the file at Path, or if that is a folder, the one of this name in it.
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
			_ = os.Remove(partial) // There is one only if an earlier run failed.
		}
	default:
		if err = file.CommitAs(partial); err == nil {
			p.Notef("%s is left as it was, and the output is in %s", path, partial)
		}
	}
	return err
}

func (p *Printer) isToStdout() bool { return p.Path == "" || p.Path == "-" }
