// Package batch makes a call for each line of some input, many at once, and hands the outcomes back in order.
package batch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/client"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/rawjson"
)

// lookahead is how many lines, for each worker, may wait behind a slow one.
const lookahead = 4

// Options say what the lines are, and how to work on them.
type Options struct {
	// Tool, if set, makes each line that tool's arguments.
	Tool              string
	Parallel          int
	FailFast, NoCheck bool
	Warn              func(string)
}

// A Batch is a pipeline. One goroutine reads, and queues each line twice: for
// whichever worker is free, and in order for the one goroutine that calls Next and Stop.
type Batch struct {
	Options
	client  *client.Client
	tools   tools
	failed  atomic.Bool
	cancel  context.CancelFunc
	workers sync.WaitGroup

	ordered chan *Line
	// awaited has been taken from ordered, and is not yet handed out.
	awaited *Line
}

// A Line is one line of input and, once it is handed out, its outcome. It belongs
// to the goroutine of its worker until done is closed.
type Line struct {
	Number int
	Result rawjson.Value
	Err    error

	text    []byte
	done    chan struct{}
	skipped bool
}

// Failed reports an error, or a result that reports one.
func (l *Line) Failed() bool { return l.Err != nil || l.Result.Get("isError").True() }

// Start begins to work on the lines of in. Unless it fails, the caller must call Stop.
func Start(ctx context.Context, c *client.Client, in io.Reader, opts Options) (*Batch, error) {
	b := &Batch{Options: opts, client: c, tools: tools{listing: wait.NewLock()}, ordered: make(chan *Line, lookahead*opts.Parallel)}
	if b.Tool != "" {
		if _, err := b.lookUp(ctx, b.Tool); err != nil {
			return nil, err
		}
	}
	ctx, b.cancel = context.WithCancel(ctx)
	work := make(chan *Line, b.Parallel)
	go b.read(ctx, frame.NewReader(in, c.MaxMessage), work)
	for range b.Parallel {
		b.workers.Go(func() {
			for line, _ := wait.On(ctx, work); line != nil; line, _ = wait.On(ctx, work) { // There is no line once ctx has ended.
				b.process(ctx, line)
			}
		})
	}
	return b, nil
}

// Next returns the next line with its outcome, or nil after the last. It calls
// beforeWaiting whenever it would have to wait, and gives up if that fails.
func (b *Batch) Next(ctx context.Context, beforeWaiting func() error) (_ *Line, err error) {
	for ctx.Err() == nil && (!b.stopped() || len(b.ordered) > 0) {
		if b.awaited, err = await(ctx, b.ordered, beforeWaiting); b.awaited == nil {
			break
		}
		if _, err = await(ctx, b.awaited.done, beforeWaiting); err != nil {
			break
		}
		line := b.awaited
		if b.awaited = nil; !line.skipped {
			return line, nil
		}
	}
	return nil, cmp.Or(err, context.Cause(ctx))
}

func await[T any](ctx context.Context, c <-chan T, beforeWaiting func() error) (value T, err error) {
	select {
	case value = <-c:
		return value, nil
	default:
	}
	if err := beforeWaiting(); err != nil {
		return value, err
	}
	return wait.On(ctx, c)
}

// Stop cancels the calls in flight, waits for those cancellations to go out, and
// returns the lines that were started and that Next has not returned.
func (b *Batch) Stop() (started []*Line) {
	b.cancel()
	b.workers.Wait()
	rest := []*Line{b.awaited}
	for len(b.ordered) > 0 {
		rest = append(rest, <-b.ordered)
	}
	return slices.DeleteFunc(rest, func(line *Line) bool { return line == nil || !wait.IsClosed(line.done) || line.skipped })
}

func (b *Batch) read(ctx context.Context, in *frame.Reader, work chan<- *Line) {
	defer close(b.ordered)
	defer close(work)
	for number := 1; ctx.Err() == nil && !b.stopped(); number++ {
		text, err := in.Line()
		if errors.Is(err, io.EOF) {
			return
		}
		if err != nil || !isBlankOrComment(bytes.TrimSpace(text)) {
			unreadable := fault.Usage.Wrap(frame.WithHint(err, b.client.Options.NameSetting))
			line := &Line{Number: number, text: text, Err: unreadable, done: make(chan struct{})}
			if wait.Send(ctx, b.ordered, line) != nil || wait.Send(ctx, work, line) != nil {
				return
			}
		}
		if _, tooLarge := frame.IsTooLarge(err); err != nil && !tooLarge {
			return
		}
	}
}

func isBlankOrComment(line []byte) bool {
	return len(line) == 0 || line[0] == '#' || bytes.HasPrefix(line, []byte("//"))
}

func (b *Batch) process(ctx context.Context, line *Line) {
	defer close(line.done)
	if line.skipped = b.stopped() || ctx.Err() != nil; line.skipped {
		return
	}
	if line.Err == nil {
		ctx, cancel := b.client.WithTimeout(ctx)
		defer cancel()
		line.Result, line.Err = b.send(ctx, line.text)
	}
	if line.Failed() {
		b.failed.Store(true)
	}
}

func (b *Batch) stopped() bool { return b.FailFast && b.failed.Load() }
