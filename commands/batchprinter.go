package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/client/batch"
	"mcpq/internal/system/junit"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// A batchPrinter prints the results of a batch on one goroutine. A second goroutine reads done and failed to show progress.
type batchPrinter struct {
	*output.Printer
	lines *batch.Batch
	out   *output.Sink
	// sheet is set only with --format.
	sheet *output.Sheet
	// junit and stats are nil without --junit and --stats.
	junit *junit.Report
	stats *batch.Stats

	done, failed atomic.Int64
	// unknown counts the failed lines that an earlier run sent without getting an answer. firstUnknown is the number of the first.
	unknown, firstUnknown int
	filterErr             error
	// isPartial is set once the output must not replace the file named by -o. hasLeftOut is set once the user has been told that
	// the table omits non-text blocks.
	isPartial, hasLeftOut bool
	// verdict is the outcome of a batch that ran to the end.
	verdict error
}

// printBatch runs the batch and prints its results. It returns an error only if the batch stopped early or could not be printed.
func (p *batchPrinter) printBatch(ctx context.Context, e *env, in io.Reader) error {
	var stopped error
	err := p.Stream(func(out *output.Sink) (isWhole bool, err error) {
		p.out = out
		stopped, err = p.run(ctx, in, e.shutdown)
		return stopped == nil && !p.isPartial && p.filterErr == nil && !p.lines.FailedFast() && p.Verdict() == nil, err
	})
	if p.verdict = cmp.Or(p.filterErr, p.Verdict()); p.unknown > 0 {
		p.verdict = fault.Failed.Errorf("%d of %d lines failed or got no answer; %d of those may have run (the first is line %d), so check on the server before you send them again",
			p.failed.Load(), p.done.Load(), p.unknown, p.firstUnknown)
	} else if p.failed.Load() > 0 {
		p.verdict = fault.Failed.Errorf("%d of %d lines failed", p.failed.Load(), p.done.Load())
	}
	return cmp.Or(err, stopped)
}

// run returns two errors: stopped says why the batch ended early, and err says why it could not start or be printed. After an
// early stop, run still prints the lines that were started.
func (p *batchPrinter) run(ctx context.Context, in io.Reader, shutdown *shutdown) (stopped, err error) {
	if err := p.lines.Start(ctx, in); err != nil {
		return nil, err
	}
	if p.Format != "" {
		if p.sheet, err = p.NewSheet(p.out, p.firstParts()...); err != nil {
			p.lines.Stop()
			return nil, err
		}
		defer p.sheet.Discard()
	}
	endProgress := p.showProgress(ctx)
	err = p.printInOrder(ctx)
	rest := p.lines.Stop()
	endProgress()
	if stopped = cmp.Or(context.Cause(ctx), p.lines.Err()); stopped != nil && fault.KindOf(stopped) != fault.BrokenPipe {
		err = p.printRest(ctx, rest, shutdown.extend)
	}
	if err == nil && p.sheet != nil {
		shutdown.closer(func() { err = p.sheet.Finish() })() // Running as a closer keeps the shutdown timeout from cutting this short.
	}
	return stopped, err
}

// showProgress shows the counts on stderr if that is a terminal, unless the results are being printed to the terminal as they arrive.
func (p *batchPrinter) showProgress(ctx context.Context) (end func()) {
	if !output.IsTerminal(p.Err) || p.Aligned() && (p.sheet == nil || p.Picked != "") {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	showing := wait.Start(func() (_ any, err error) {
		for ; err == nil; err = wait.For(ctx, 100*time.Millisecond) {
			p.Status(fmt.Sprintf("%d done, %d failed", p.done.Load(), p.failed.Load()))
		}
		return nil, nil
	})
	return func() {
		cancel()
		<-showing.Done()
		p.ClearStatus()
	}
}

func (p *batchPrinter) flush() error { return output.WriteError(p.out.Flush()) }

// printInOrder flushes whenever it would have to wait, so that batch works as a coprocess.
func (p *batchPrinter) printInOrder(ctx context.Context) error {
	for {
		line, err := p.lines.Next(ctx, p.flush)
		if line == nil {
			return cmp.Or(p.flush(), err)
		}
		if err = p.print(ctx, line); err == nil && p.Filter != nil { // The filter may be slow on the next line, so do not leave this one in the buffer.
			err = p.flush()
		}
		if err != nil {
			return err
		}
	}
}

// printRest prints the lines that were started before an interrupt, and calls printed after each.
func (p *batchPrinter) printRest(ctx context.Context, lines []*batch.Line, printed func()) error {
	for _, line := range lines {
		if err := cmp.Or(p.print(ctx, line), p.flush()); err != nil {
			return err
		}
		printed()
	}
	return nil
}

func (p *batchPrinter) print(ctx context.Context, line *batch.Line) (err error) {
	if p.done.Add(1); line.Failure != nil {
		// The output might not show the failure.
		if p.failed.Add(1); line.IsUnmet() || p.Filter != nil || p.Picked != "" && !slices.Contains(p.PickedColumns(), "error") {
			p.Notef("line %d: %v", line.Number, line.Failure)
		}
	}
	if line.Failure != nil && fault.KindOf(line.Failure) == fault.Unknown {
		p.unknown, p.firstUnknown = p.unknown+1, cmp.Or(p.firstUnknown, line.Number)
	}
	p.report(line)
	p.saveBlocks(line)
	p.isPartial = p.isPartial || line.IsUnmet() || line.EndsInput
	// An interrupt must not stop the filter, or the line would be lost or half printed.
	switch ctx = context.WithoutCancel(ctx); {
	case p.sheet == nil:
		err = p.Line(ctx, p.out, p.lines.Object(line))
	case p.Filter != nil:
		err = p.sheet.AddOutputs(ctx, p.lines.Object(line))
	default:
		err = p.sheet.Add(p.partsOf(line)...)
	}
	if _, isFilter := errors.AsType[output.FilterError](err); isFilter { // The other lines' results are still wanted.
		if line.Failure == nil {
			p.Notef("line %d: %v", line.Number, err)
			p.filterErr = output.Silent{Err: err}
		}
		err = nil
	}
	if p.sheet != nil { // Stop the batch but return no error, so that the lines in flight are still printed.
		p.lines.Halt(cmp.Or(err, p.sheet.Err()))
		err = nil
	}
	p.lines.Halt(p.out.Diverted())
	return err
}

// saveBlocks writes a result's content blocks to the folder named by -o. Without a folder, it notes once that a table omits non-text blocks.
func (p *batchPrinter) saveBlocks(line *batch.Line) {
	switch {
	case line.Failure != nil:
	case p.SavesInFolder():
		p.lines.Halt(p.SaveBlocks(strconv.Itoa(line.Number)+"-", line.Result))
	case p.sheet != nil && p.Filter == nil && !p.hasLeftOut:
		if names := output.NonText(line.Result); names != nil {
			p.NoteLeftOut(names)
			p.hasLeftOut = true
		}
	}
}

func (p *batchPrinter) report(line *batch.Line) {
	if p.stats != nil {
		p.stats.Add(line)
	}
	if p.junit == nil {
		return
	}
	name := strings.TrimSpace(fmt.Sprintf("line %d %s", line.Number, cmp.Or(line.Input().Get("tool").Text(), line.Input().Get("method").Text())))
	p.junit.Add(cmp.Or(line.ID.Or(nil).Display(), name), line.Took, p.reasonOf(line))
}

func (p *batchPrinter) reasonOf(line *batch.Line) string {
	if line.Failure == nil {
		return ""
	}
	return p.Secrets.Redact(line.Failure.Error())
}

// firstParts returns the columns that the sheet always has, even if there are no rows.
func (p *batchPrinter) firstParts() []output.Part {
	if p.Filter != nil {
		return nil
	}
	return p.partsOf(&batch.Line{Row: p.lines.Header})
}

// partsOf returns the three parts of a row: the input's columns, the fields of the result's data (or else its text), and the error.
func (p *batchPrinter) partsOf(line *batch.Line) []output.Part {
	data := line.Params.Get("arguments")
	if line.Failure != nil && !line.IsUnmet() {
		data = nil
	} else if line.Result.Get("content") == nil && line.Result.Get("structuredContent") == nil { // This is not a tool's result.
		data = data.Or(line.Result)
	} else if data = output.DataOf(line.Result); data.Kind() != rawjson.Object {
		data = rawjson.NewObject().WithText("text", cmp.Or(output.TextOf(line.Result), data.Or(nil).Display()))
	}
	return []output.Part{
		{Name: "row", Rank: 1, Value: line.Input()}, {Name: "data", Rank: 2, Value: data}, {Value: rawjson.NewObject().WithText("error", p.reasonOf(line))},
	}
}

func (p *batchPrinter) printStats() {
	if summary := p.stats.Summary(); p.JSON {
		p.Say(string(rawjson.Of(summary)))
	} else {
		p.Say(summary.String())
	}
}
