package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// A batchWriter prints the lines of a batch in order, on one goroutine.
type batchWriter struct {
	*batch
	out     *output.Sink
	ordered <-chan *batchLine
	// next has been taken from ordered, and is not yet printed.
	next  *batchLine
	count tally
}

// write flushes whenever it would have to wait, so that batch works as a coprocess.
func (w *batchWriter) write(ctx context.Context) (err error) {
	for ctx.Err() == nil && (!w.stopped() || len(w.ordered) > 0) {
		if w.next, err = flushAndAwait(ctx, w.out, w.ordered); err != nil {
			return err
		}
		if w.next == nil {
			break
		}
		if _, err := flushAndAwait(ctx, w.out, w.next.done); err != nil {
			return err
		}
		// An interrupt must not stop the filter, or the line would be lost or half printed.
		if err := w.printNext(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	return cmp.Or(output.WriteError(w.out.Flush()), context.Cause(ctx), w.verdict())
}

// writeRest prints every line that was started before an interrupt. The workers have ended.
func (w *batchWriter) writeRest(ctx context.Context) error {
	for w.next != nil || len(w.ordered) > 0 {
		if w.next == nil {
			w.next = <-w.ordered
		}
		select {
		case <-w.next.done:
		default:
			w.next.skipped = true
		}
		if err := cmp.Or(w.printNext(ctx), output.WriteError(w.out.Flush())); err != nil {
			return err
		}
		w.printed()
	}
	return output.WriteError(w.out.Flush())
}

func (w *batchWriter) printNext(ctx context.Context) error {
	line := w.next
	if w.next = nil; line.skipped {
		return nil
	}
	err := w.print(ctx, line)
	if err == nil && w.printer.Filter != nil { // The filter may take any time over the next line.
		err = output.WriteError(w.out.Flush())
	}
	return err
}

func flushAndAwait[T any](ctx context.Context, out *output.Sink, c <-chan T) (value T, err error) {
	select {
	case value = <-c:
		return value, nil
	default:
	}
	if err := out.Flush(); err != nil {
		return value, output.WriteError(err)
	}
	return wait.On(ctx, c)
}

type tally struct {
	done, failed int
	filterErr    error
	shown        time.Time
}

func (w *batchWriter) print(ctx context.Context, line *batchLine) error {
	count := &w.count
	value := rawjson.NewObject().With("line", rawjson.Int(int64(line.number)))
	if line.err != nil {
		value = value.With("error", w.printer.ErrorJSON(line.err))
	} else {
		value = value.With("result", line.result)
	}
	if count.done++; line.failed() {
		if count.failed++; w.printer.Filter != nil { // which may hide it
			w.printer.Notef("line %d: %v", line.number, cmp.Or(line.err, output.ToolFailure(line.result)))
		}
	}
	err := w.printer.Line(ctx, w.out, value)
	if _, isFilter := errors.AsType[output.FilterError](err); isFilter { // the other lines' results are still wanted
		if !line.failed() {
			w.printer.Notef("line %d: %v", line.number, err)
			count.filterErr = output.Silent{Err: err}
		}
		err = nil
	}
	if time.Since(count.shown) > 100*time.Millisecond && !output.IsTerminal(w.printer.Out) {
		count.shown = time.Now()
		w.printer.Status(fmt.Sprintf("%d done, %d failed", count.done, count.failed))
	}
	return err
}

func (w *batchWriter) verdict() error {
	count := w.count
	if count.failed == 0 {
		return cmp.Or(count.filterErr, w.printer.Verdict())
	}
	return cmp.Or(w.client.conn.Err(), fault.Failed.Errorf("%d of %d lines failed", count.failed, count.done))
}
