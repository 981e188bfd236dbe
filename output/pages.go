package output

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"strconv"
	"strings"

	"mcpq/internal/system/outfile"
	"mcpq/internal/wire/rawjson"
)

// This file prints many results as one payload.

// A series is the output that all pages share.
type series struct {
	// out is nil if each page's blocks are written to a folder. Their file names then begin with prefix.
	out    *Sink
	prefix string
	sheet  *Sheet
	// count is the number of pages that have arrived.
	count int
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
			if stopped = p.eachPage(ctx, pages, write); stopped != nil && p.series.count == 0 {
				return false, stopped // There is nothing to save, and the partial file may hold an earlier run's pages.
			}
			if p.series.sheet != nil {
				p.ClearStatus()
				err = p.series.sheet.Finish()
			}
			return stopped == nil && p.Verdict() == nil, err
		})
		return cmp.Or(stopped, err, p.Verdict())
	})
}

func (p *Printer) eachPage(ctx context.Context, pages iter.Seq2[rawjson.Value, error], write func(context.Context, rawjson.Value) error) error {
	for page, err := range pages {
		if err == nil {
			p.series.count++
			p.series.prefix = strconv.Itoa(p.series.count) + "-"
			err = write(ctx, page)
		}
		if err == nil && p.series.out != nil {
			err = p.series.out.Diverted()
		}
		if err != nil {
			return err
		}
		if p.Filter == nil && p.Format == "" {
			p.Status(fmt.Sprintf("%d pages", p.series.count))
		} else {
			p.Status(fmt.Sprintf("%d pages, %d items", p.series.count, p.items))
		}
	}
	return nil
}

// PathForRest returns an unused path for the pages that a later command fetches, since writing them to Path would
// replace the earlier pages. It returns "" if the output is a stream.
func (p *Printer) PathForRest() string {
	extension := filepath.Ext(p.Path)
	stem := strings.TrimSuffix(p.Path, extension) + ".rest"
	switch {
	case p.SavesInFolder():
		stem, extension = p.Path+"rest", string(filepath.Separator)
	case p.isToStdout() || outfile.IsStream(p.Path):
		return ""
	}
	path := stem + extension
	for n := 2; exists(path) || exists(path+partialSuffix); n++ {
		path = fmt.Sprintf("%s-%d%s", stem, n, extension)
	}
	return path
}

// Resumable is an error after which the command can be resumed from where it stopped.
type Resumable struct {
	Err error
	// Words are to be added to the command, and are quoted for a shell. Replaces, if set, names an argument that must be removed first.
	Words, Replaces string
}

// Advice says how to resume.
func (e Resumable) Advice() string {
	if e.Replaces != "" {
		return fmt.Sprintf("to go on from there, remove the argument %s and add: %s", e.Replaces, e.Words)
	}
	return "to go on from there, add: " + e.Words
}

func (e Resumable) Error() string { return fmt.Sprintf("%v\n%s", e.Err, e.Advice()) }
func (e Resumable) Unwrap() error { return e.Err }
