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

// A batchPrinter prints the lines of a batch, on one goroutine. Another shows its counts.
type batchPrinter struct {
	*output.Printer
	lines *batch.Batch
	out   *output.Sink
	// sheet is set where there is a Format.
	sheet *output.Sheet
	// These are optional.
	junit *junit.Report
	stats *batch.Stats

	done, failed atomic.Int64
	filterErr    error
	// isPartial is set once the output must not replace its file, and hasLeftOut once a table has gone without a block.
	isPartial, hasLeftOut bool
	// verdict is the outcome of a batch that has come to its end.
	verdict error
}

// printBatch returns why the batch has not come to its end.
func (p *batchPrinter) printBatch(ctx context.Context, e *env, in io.Reader) error {
	var stopped error
	err := p.Stream(func(out *output.Sink) (isWhole bool, err error) {
		p.out = out
		stopped, err = p.run(ctx, in, e.shutdown)
		return stopped == nil && !p.isPartial && p.Verdict() == nil, err
	})
	if p.verdict = cmp.Or(p.filterErr, p.Verdict()); p.failed.Load() > 0 {
		p.verdict = fault.Failed.Errorf("%d of %d lines failed", p.failed.Load(), p.done.Load())
	}
	return cmp.Or(err, stopped)
}

// run returns why it has stopped early with all that was done printed, or else why that could not be printed.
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
		shutdown.closer(func() { err = p.sheet.Finish() })() // An interrupt does not cut a closer short.
	}
	return stopped, err
}

// showProgress leaves a terminal alone that the lines themselves are printed on.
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
		if err = p.print(ctx, line); err == nil && p.Filter != nil { // The filter may take any time over the next line.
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
		if p.failed.Add(1); line.IsUnmet() || p.Filter != nil || p.Picked != "" && !slices.Contains(p.PickedColumns(), "error") { // The failure may not be shown.
			p.Notef("line %d: %v", line.Number, line.Failure)
		}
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
	if p.sheet != nil { // The lines in flight are still to be printed.
		p.lines.Halt(cmp.Or(err, p.sheet.Err()))
		err = nil
	}
	p.lines.Halt(p.out.Diverted())
	return err
}

// saveBlocks writes a result's blocks to the folder of -o. Without one, it says once that a table cannot hold them.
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

// firstParts gives a sheet the columns that it has whatever becomes of the rows.
func (p *batchPrinter) firstParts() []output.Part {
	if p.Filter != nil {
		return nil
	}
	return p.partsOf(&batch.Line{Row: p.lines.Header})
}

// partsOf returns the input's columns, then the members of data or else the text, then the error.
func (p *batchPrinter) partsOf(line *batch.Line) []output.Part {
	data := line.Params.Get("arguments")
	if line.Failure != nil && !line.IsUnmet() {
		data = nil
	} else if line.Result.Get("content") == nil && line.Result.Get("structuredContent") == nil { // It is not a tool's.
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
