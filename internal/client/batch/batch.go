// Package batch makes a call for each line of some input, many at once, and hands the outcomes back in order.
package batch

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/client"
	"mcpq/internal/system/spool"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// lookahead is how many lines, for each worker, may wait behind a slow one.
const lookahead = 4

// Options say what the lines are, and how to work on them.
type Options struct {
	// Tool, if set, makes each line that tool's arguments, and Words go into each of them.
	Tool  string
	Words []args.Arg
	// Rows takes the input for a table, or for JSON in any layout, and not for JSON Lines.
	Rows     bool
	Parallel int
	// Interval is the least time between two calls.
	Interval time.Duration
	// Journal, if set, is the file in which each line is noted as it starts and ends.
	Journal string
	// RetryFailed sends again the lines that the journal has an error for.
	RetryFailed               bool
	FailFast, NoCheck, DryRun bool
	// RawCells is as in rows.Options.
	RawCells bool
	// Assertions are for every line, and Scope for those that a line has of its own.
	Assertions output.Assertions
	Scope      *output.Scope
	Streams    *output.Streams
}

// A Batch is a pipeline. One goroutine reads, and queues each line twice: for
// whichever worker is free, and in order for the one goroutine that calls Next and Stop.
type Batch struct {
	Options
	// Header has the columns of a table, each of them null.
	Header rawjson.Value

	client *client.Client
	tools  tools
	// input is the schema of Tool, and given has the Words.
	input schema.Schema
	given *args.Tree

	pacer   pacer
	journal *journal
	// reread has the input that was read to check it against the journal.
	reread *spool.File

	failed atomic.Bool
	// unanswered counts the lines in a row that got no answer, and halted is why no more are started.
	unanswered atomic.Int64
	halted     atomic.Pointer[error]
	cancel     context.CancelFunc
	workers    sync.WaitGroup

	ordered chan *Line
	// awaited has been taken from ordered, and is not yet handed out.
	awaited *Line
}

// A Line is one line of input and, once it is handed out, its outcome. It belongs
// to the goroutine of its worker until done is closed.
type Line struct {
	Number int
	// Row is the input as it was, where that is rows. ID is what a full line calls itself.
	Row, ID rawjson.Value
	// Params takes the place of Result in a dry run.
	Result, Params rawjson.Value
	Err            error
	// Failure is why the line counts as failed: its Err, its tool's failure, or what was expected of it.
	Failure error
	// WasSent is set if this run has made the call, and Took is then how long that took.
	WasSent bool
	Took    time.Duration
	// EndsInput is set if the line is a failure to read the rest of the input.
	EndsInput bool

	// place counts the lines from 1, without what is passed over.
	place int64
	// earlier is set if an earlier run has sent the line.
	earlier *sentLine
	text    []byte
	// request is the arguments or, without a Tool, the whole request.
	request rawjson.Value
	expects expectations
	unmet   error
	done    chan struct{}
	skipped bool
}

// Input returns the row, or else the line's own JSON if it has any.
func (l *Line) Input() rawjson.Value { return l.Row.Or(l.request) }

// Open finds every mistake that it can before any call.
func Open(ctx context.Context, c *client.Client, opts Options) (b *Batch, err error) {
	b = &Batch{
		Options: opts, client: c, tools: tools{listing: wait.NewLock()}, input: schema.New(nil),
		pacer: pacer{interval: opts.Interval, turn: wait.NewLock()}, ordered: make(chan *Line, lookahead*opts.Parallel),
	}
	if b.Tool != "" {
		tool, err := b.lookUp(ctx, b.Tool, b.NoCheck)
		if err != nil {
			return nil, err
		}
		b.input = schema.New(tool.definition.Get("inputSchema"))
	}
	if b.given, err = args.Gather(b.Words, b.input); err == nil {
		err = b.checkGiven()
	}
	return b, fault.Usage.Wrap(err)
}

// checkGiven leaves what is missing to the lines.
func (b *Batch) checkGiven() error {
	given, err := b.given.Over(nil)
	if err != nil || b.NoCheck {
		return err
	}
	_, err = b.input.Check(given)
	if _, onlyLacks := errors.AsType[schema.Missing](err); onlyLacks {
		return nil
	}
	return err
}

// Start begins to work on the lines of in. Unless it fails, the caller must call Stop.
func (b *Batch) Start(ctx context.Context, in io.Reader) error {
	next, err := wait.Do(ctx, func() (next source, err error) {
		if b.Journal != "" && !b.DryRun {
			in, err = b.resume(ctx, in)
		}
		if err == nil {
			next, b.Header, err = b.open(in, func(note string) { b.Streams.Notef("%s", note) })
		}
		if err != nil {
			b.closeFiles()
		}
		return next, err
	})
	if err != nil {
		return err
	}
	ctx, b.cancel = context.WithCancel(ctx)
	work := make(chan *Line, b.Parallel)
	go b.read(ctx, next, work)
	for range b.Parallel {
		b.workers.Go(func() {
			for line, _ := wait.On(ctx, work); line != nil; line, _ = wait.On(ctx, work) { // There is no line once ctx has ended.
				b.process(ctx, line)
			}
		})
	}
	return nil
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
	b.closeFiles()
	rest := []*Line{b.awaited}
	for len(b.ordered) > 0 {
		rest = append(rest, <-b.ordered)
	}
	return slices.DeleteFunc(rest, func(line *Line) bool { return line == nil || !wait.IsClosed(line.done) || line.skipped })
}

func (b *Batch) closeFiles() {
	if b.journal != nil {
		b.journal.close()
	}
	if b.reread != nil {
		b.reread.Discard()
	}
}

// Halt starts no more lines, unless the cause is nil. Next still returns those in flight.
func (b *Batch) Halt(cause error) {
	if cause != nil {
		b.halted.CompareAndSwap(nil, new(cause))
	}
}

// Err returns why the batch has stopped before the end of its input, if that was not for a line's failure.
func (b *Batch) Err() error {
	if cause := b.halted.Load(); cause != nil {
		return *cause
	}
	if b.journal == nil {
		return nil
	}
	return b.journal.failure()
}

func (b *Batch) read(ctx context.Context, next source, work chan<- *Line) {
	defer close(b.ordered)
	defer close(work)
	for place := int64(1); ctx.Err() == nil && !b.stopped(); place++ {
		line := next()
		if line == nil {
			return
		}
		if line.place, line.done = place, make(chan struct{}); b.journal != nil {
			line.earlier = b.journal.earlier.take(line)
		}
		if wait.Send(ctx, b.ordered, line) != nil || wait.Send(ctx, work, line) != nil {
			return
		}
	}
}

func (b *Batch) process(ctx context.Context, line *Line) {
	defer close(line.done)
	if line.skipped = b.stopped() || ctx.Err() != nil; line.skipped {
		return
	}
	if line.Err == nil && line.request == nil {
		line.request, line.Err = rawjson.Parse(line.text)
		line.Err = fault.Usage.Wrap(line.Err)
	}
	if line.Err == nil && b.Tool == "" {
		line.Err = b.readExpectations(line)
	}
	isRecalled := line.earlier != nil
	if mistake := line.Err; isRecalled {
		if b.journal.recall(line); b.RetryFailed && mistake == nil && b.hasFailed(line) {
			line.Result, line.Err, isRecalled = nil, nil, false
		}
	}
	if !isRecalled && line.Err == nil {
		b.carryOut(ctx, line)
	}
	// A failure of an earlier run does not stop this one, or it could never get past it.
	if line.Failure = b.judge(ctx, line); line.Failure != nil && !isRecalled {
		b.failed.Store(true)
	}
}

func (b *Batch) carryOut(ctx context.Context, line *Line) {
	r, err := b.prepare(ctx, line)
	if line.Err = err; err != nil || b.DryRun {
		line.Params = r.Params
		return
	}
	if line.skipped = b.pacer.await(ctx) != nil || b.stopped(); line.skipped {
		return
	}
	if b.journal != nil {
		if line.skipped = b.journal.begin(line) != nil; line.skipped {
			return
		}
		defer b.journal.finish(line, &b.Streams.Secrets)
	}
	start := time.Now()
	line.Result, line.Err = b.send(ctx, r)
	line.WasSent, line.Took = true, time.Since(start)
	b.noteOutcome(ctx, line.Err)
}

func (b *Batch) stopped() bool { return b.FailFast && b.failed.Load() || b.Err() != nil }
