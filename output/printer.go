package output

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"mcpq/internal/base/fault"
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
	// Format, if set, is one of Formats, and prints the output as rows. Picked is then an optional comma-separated list of the columns to print.
	Format string
	Picked string
	// RawCells turns off the escaping of cells that a spreadsheet would evaluate as formulas.
	RawCells bool
	NoHeader bool
	// Width, if set, overrides the screen's width in Paragraphs and Columns.
	Width int
	// MaxOutput, if set, limits the bytes that results print on stdout. Larger results are saved to a file and summarized.
	MaxOutput int
	// Check, if set, is called once the payload has been written. If it fails, the file at Path stays as it was.
	Check func() error
	// InUse, if set, reports whether the command uses a file for something else. A block's file then gets another name.
	InUse func(path string) bool

	lastWasTrue bool
	// items counts the values and rows that have been printed.
	items int
	// series is set while pages are printed, and limited while MaxOutput applies.
	series  *series
	limited *limitedOutput
}

// Structured reports whether the user asked for JSON, a filter, an exit status or rows, in place of plain text.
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

// Verdict returns an error if ExitStatus is set and the last value printed was false or null, or there was none.
func (p *Printer) Verdict() error {
	if p.ExitStatus && !p.lastWasTrue {
		return Silent{fault.Failed.Wrap(errors.New("the filter's last output was false or null, or there was none"))}
	}
	return nil
}

// Value prints JSON, through the filter if there is one.
func (p *Printer) Value(ctx context.Context, value rawjson.Value) error {
	err := p.Stream(func(out *Sink) (isWhole bool, err error) {
		if p.Format != "" {
			err = p.tabulate(ctx, out, value)
		} else {
			err = p.filter(ctx, out, value, out.terminal)
		}
		return err == nil && p.Verdict() == nil && p.passesCheck(), err
	})
	if p.series != nil { // Pages checks the verdict once, after the last page.
		return err
	}
	return cmp.Or(err, p.Verdict())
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
		p.lastWasTrue, p.items = isTrue(value), p.items+1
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

// Text prints text that mcpq composed. The text may quote a server, so control characters are escaped on a terminal.
func (p *Printer) Text(text string) error {
	return p.writePayload(func(out *Sink) error {
		out.string(text)
		return nil
	})
}

// The methods below leave errors for Flush to report.

func (s *Sink) string(text string) {
	if s.terminal {
		text = Escape(text)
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
		_, _ = s.WriteString(colorJSON(Escape(string(value))))
	case s.terminal:
		s.string(string(value))
	default:
		_, _ = s.Write(value)
	}
}
