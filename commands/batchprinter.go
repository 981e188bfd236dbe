package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/client"
	"mcpq/internal/client/batch"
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

	done, failed atomic.Int64
	filterErr    error
}

// printBatch starts the batch only once its output is known to be writable.
func printBatch(ctx context.Context, e *env, printer *output.Printer, c *client.Client, lines *batch.Batch, in io.Reader) error {
	p := &batchPrinter{Printer: printer, lines: lines}
	var stopped error
	err := printer.Stream(func(out *output.Sink) (isWhole bool, err error) {
		p.out = out
		if stopped, err = p.run(ctx, in, e.shutdown); err != nil {
			return false, err
		}
		return stopped == nil, nil
	})
	return cmp.Or(err, stopped, p.verdict(c))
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
	if !output.IsTerminal(p.Err) || p.Aligned() && (p.sheet == nil || p.Picked != nil) {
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
	if p.done.Add(1); line.Failed() {
		if p.failed.Add(1); p.Filter != nil || p.Picked != nil && !slices.Contains(p.Picked, "error") { // The failure may not be shown.
			p.Notef("line %d: %v", line.Number, failureOf(line))
		}
	}
	// An interrupt must not stop the filter, or the line would be lost or half printed.
	switch ctx = context.WithoutCancel(ctx); {
	case p.sheet == nil:
		err = p.Line(ctx, p.out, p.objectOf(line))
	case p.Filter != nil:
		err = p.sheet.AddOutputs(ctx, p.objectOf(line))
	default:
		err = p.sheet.Add(p.partsOf(line)...)
	}
	if _, isFilter := errors.AsType[output.FilterError](err); isFilter { // The other lines' results are still wanted.
		if !line.Failed() {
			p.Notef("line %d: %v", line.Number, err)
			p.filterErr = output.Silent{Err: err}
		}
		err = nil
	}
	return err
}

func failureOf(line *batch.Line) error { return cmp.Or(line.Err, output.ToolFailure(line.Result)) }

func (p *batchPrinter) objectOf(line *batch.Line) rawjson.Value {
	object := rawjson.NewObject().With("line", rawjson.Int(int64(line.Number))).With("row", line.Row)
	if line.Err != nil {
		return object.With("error", p.ErrorJSON(line.Err))
	}
	return object.With("params", line.Params).With("result", line.Result)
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
	data, failure := line.Params.Get("arguments"), ""
	if line.Failed() {
		failure = p.Secrets.Redact(failureOf(line).Error())
	} else if line.Result.Get("content") == nil && line.Result.Get("structuredContent") == nil { // It is not a tool's.
		data = data.Or(line.Result)
	} else if data = output.DataOf(line.Result); data.Kind() != rawjson.Object {
		data = rawjson.NewObject().WithText("text", cmp.Or(output.TextOf(line.Result), data.Or(nil).Display()))
	}
	return []output.Part{
		{Name: "row", Rank: 1, Value: line.Input()}, {Name: "data", Rank: 2, Value: data}, {Value: rawjson.NewObject().WithText("error", failure)},
	}
}

func (p *batchPrinter) verdict(c *client.Client) error {
	if p.failed.Load() == 0 {
		return cmp.Or(p.filterErr, p.Verdict())
	}
	return cmp.Or(c.Conn.Err(), fault.Failed.Errorf("%d of %d lines failed", p.failed.Load(), p.done.Load()))
}
