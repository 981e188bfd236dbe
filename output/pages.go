package output

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strconv"

	"mcpq/internal/wire/rawjson"
)

// This file prints many results as one payload.

// A series is the output that all pages share.
type series struct {
	// out is nil if each page's blocks are written to a folder. Their file names then begin with prefix.
	out    *Sink
	prefix string
	sheet  *Sheet
	// names holds the file names used so far, in lower case.
	names          map[string]bool
	hasNotedBlocks bool
}

// Pages prints each result as it arrives, using write, which is one of the Printer's methods. A table gets a single header. If
// a page fails, the earlier pages are still printed, but they do not replace the file at Path.
func (p *Printer) Pages(ctx context.Context, pages iter.Seq2[rawjson.Value, error], write func(context.Context, rawjson.Value) error) error {
	defer func() { p.series = nil }()
	if p.SavesInFolder() && !p.Structured() {
		p.series = &series{names: map[string]bool{}}
		return p.eachPage(ctx, pages, write)
	}
	return p.withinLimit(func() error {
		var stopped error
		err := p.Stream(func(out *Sink) (isWhole bool, err error) {
			p.series = &series{out: out}
			if p.Format != "" {
				if p.series.sheet, err = p.NewSheet(out); err != nil {
					return false, err
				}
				defer p.series.sheet.Discard()
			}
			if stopped = p.eachPage(ctx, pages, write); p.series.sheet != nil {
				p.ClearStatus()
				err = p.series.sheet.Finish()
			}
			return stopped == nil && p.Verdict() == nil, err
		})
		return cmp.Or(stopped, err, p.Verdict())
	})
}

func (p *Printer) eachPage(ctx context.Context, pages iter.Seq2[rawjson.Value, error], write func(context.Context, rawjson.Value) error) error {
	count := 0
	for page, err := range pages {
		if count++; err == nil {
			p.series.prefix = strconv.Itoa(count) + "-"
			err = write(ctx, page)
		}
		if err == nil && p.series.out != nil {
			err = p.series.out.Diverted()
		}
		if err != nil {
			return err
		}
		if p.Filter == nil && p.Format == "" {
			p.Status(fmt.Sprintf("%d pages", count))
		} else {
			p.Status(fmt.Sprintf("%d pages, %d items", count, p.items))
		}
	}
	return nil
}

// Resumable is an error after which the command can be resumed from where it stopped.
type Resumable struct {
	Err error
	// Words are the ARGs to add to the command, quoted for a shell.
	Words string
}

func (e Resumable) Error() string {
	return fmt.Sprintf("%v\nto go on from there, add: %s", e.Err, e.Words)
}
func (e Resumable) Unwrap() error { return e.Err }
