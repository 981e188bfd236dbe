package output

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/outfile"
	"mcpq/internal/wire/rawjson"
)

// Printer writes a command's payload in the form that the user asked for.
type Printer struct {
	*Streams
	JSON   bool
	Filter *Filter
	// ExitStatus makes Verdict depend on the last value printed, as jq -e does.
	ExitStatus bool
	// Path is a file, a folder if it ends in a separator, or empty for stdout.
	Path string
	// Format, if set, is one of Formats, and makes rows of what would be printed. Picked then names their columns, with commas between.
	Format string
	Picked string
	// RawCells leaves as they are the texts that a spreadsheet would evaluate.
	RawCells bool

	lastWasTrue bool
}

// Structured reports whether JSON, filtered or not or made into rows, was asked for.
func (p *Printer) Structured() bool {
	return p.JSON || p.Filter != nil || p.ExitStatus || p.Format != ""
}

// PickedColumns returns the names in Picked, or nil if there are none.
func (p *Printer) PickedColumns() (names []string) {
	if p.Picked == "" {
		return nil
	}
	for name := range strings.SplitSeq(p.Picked, ",") {
		names = append(names, strings.TrimSpace(name))
	}
	return names
}

// Verdict returns the failure that ExitStatus calls for, if any.
func (p *Printer) Verdict() error {
	if p.ExitStatus && !p.lastWasTrue {
		return Silent{fault.Failed.Wrap(errors.New("the filter's last output was false or null, or there was none"))}
	}
	return nil
}

// Sink is where a payload is being written.
type Sink struct {
	*bufio.Writer
	terminal, color bool
}

// Stdout returns a Sink for a payload that comes a line at a time. The caller flushes it.
func (s *Streams) Stdout() *Sink {
	return &Sink{Writer: bufio.NewWriterSize(s.Out, 64<<10), terminal: IsTerminal(s.Out), color: hasColor(s.Out)}
}

// to writes a whole payload, to stdout or to Path.
func (p *Printer) to(write func(*Sink) error) error {
	p.ClearStatus()
	fill := func(out *Sink) error { return cmp.Or(write(out), out.Flush()) }
	if p.Path == "" || p.Path == "-" {
		return WriteError(fill(p.Stdout()))
	}
	path, err := p.Path, error(nil)
	if isFolder(path) {
		path, err = inFolder(path, "result."+cmp.Or(p.Format, "json"))
	}
	if err == nil {
		err = writeFile(path, func(w io.Writer) error { return fill(&Sink{Writer: bufio.NewWriter(w)}) })
	}
	return WriteError(err)
}

// Stream writes a payload that comes a piece at a time. If write says that it is
// only a part, the file at Path stays as it was, and the part is put beside it.
func (p *Printer) Stream(write func(*Sink) (isWhole bool, err error)) error {
	if info, err := os.Stat(p.Path); p.Path == "" || p.Path == "-" || isFolder(p.Path) || err == nil && (!info.Mode().IsRegular() || isDescriptor(p.Path)) {
		return p.to(func(out *Sink) error {
			_, err := write(out)
			return err
		})
	}
	file, err := outfile.Create(p.Path, 0o666)
	if err != nil {
		return fault.Local.Errorf("cannot write the output: %w", err)
	}
	defer file.Discard()
	out := &Sink{Writer: bufio.NewWriter(file)}
	isWhole, err := write(out)
	switch err = cmp.Or(err, out.Flush()); {
	case err != nil:
		return WriteError(err)
	case isWhole:
		return WriteError(file.Commit())
	}
	partial := p.Path + ".partial"
	if err = cmp.Or(file.Finish(), os.Rename(file.Name(), partial)); err == nil {
		p.Notef("what was done is in %s", partial)
	}
	return WriteError(err)
}

// writeFile replaces a regular file atomically. A device or a pipe cannot be replaced.
func writeFile(path string, fill func(io.Writer) error) error {
	if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() && !isDescriptor(path) {
		return outfile.Write(path, 0o666, func(file *os.File) error { return fill(file) })
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	return cmp.Or(fill(file), file.Close())
}

// Value prints JSON, through the filter if there is one.
func (p *Printer) Value(ctx context.Context, value rawjson.Value) error {
	err := p.to(func(out *Sink) error {
		if p.Format != "" {
			return p.tabulate(ctx, out, value)
		}
		return p.filter(ctx, out, value, out.terminal)
	})
	if err != nil {
		return err
	}
	return p.Verdict()
}

// Line prints one of many values, on one line even on a terminal.
func (p *Printer) Line(ctx context.Context, out *Sink, value rawjson.Value) error {
	if out.terminal {
		p.ClearStatus()
	}
	return WriteError(p.filter(ctx, out, value, false))
}

func (p *Printer) filter(ctx context.Context, out *Sink, input rawjson.Value, indent bool) error {
	emit := func(value rawjson.Value) error {
		p.lastWasTrue = isTrue(value)
		if value.Kind() == rawjson.String && p.Filter != nil && !p.JSON {
			out.text(value)
		} else {
			out.json(value, indent)
		}
		return out.WriteByte('\n') // A bufio.Writer remembers any earlier failure.
	}
	if p.Filter == nil {
		return emit(input)
	}
	return p.Filter.run(ctx, input, false, emit)
}

// Text prints text of mcpq's own that may quote a server.
func (p *Printer) Text(text string) error {
	return p.to(func(out *Sink) error {
		out.string(text)
		return nil
	})
}

// The methods below leave errors for Flush to report.

func (s *Sink) string(text string) {
	if s.terminal {
		text = escape(text)
	}
	_, _ = s.WriteString(text)
}

func (s *Sink) text(quoted rawjson.Value) {
	if s.terminal {
		s.string(quoted.Text())
	} else {
		_ = quoted.WriteText(s)
	}
}

func (s *Sink) json(value rawjson.Value, indent bool) {
	if indent {
		value = value.Indented()
	} else {
		value = value.OneLine()
	}
	switch {
	case s.color:
		_, _ = s.WriteString(colorJSON(escape(string(value))))
	case s.terminal:
		s.string(string(value))
	default:
		_, _ = s.Write(value)
	}
}
