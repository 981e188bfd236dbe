// Package batch makes one call for each line of input, runs the calls concurrently, and returns the outcomes in input order. It also keeps the
// journal from which an interrupted run resumes. The command prints the outcomes.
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

// Options describe the input and how to process it.
type Options struct {
	// Tool, if set, is the tool to call with each line as its arguments. Words are added to the arguments of every line.
	Tool  string
	Words []args.Arg
	// Rows reads the input as a table, or as JSON in any layout, instead of as JSON Lines.
	Rows     bool
	Parallel int
	// Interval is the minimum time between the starts of two calls.
	Interval time.Duration
	// Journal, if set, is the file that records the start and the end of each line's call.
	Journal string
	// RetryFailed resends the lines for which the journal records an error.
	RetryFailed               bool
	FailFast, NoCheck, DryRun bool
	// RawCells is as in rows.Options.
	RawCells bool
	// Assertions apply to every line. Scope is used to compile a line's own assertions.
	Assertions output.Assertions
	Scope      *output.Scope
	Streams    *output.Streams
}

// A Batch is a pipeline. One goroutine reads the input and puts each line on two queues. One queue feeds the workers. The other keeps the input
// order for the single goroutine that calls Next and Stop.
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
	// reread buffers the input that was read to compare it with the journal, so that it can be read again.
	reread *spool.File

	failed atomic.Bool
	// unanswered counts consecutive lines that got no answer. halted, if set, is the reason why no more lines are started.
	unanswered atomic.Int64
	halted     atomic.Pointer[error]
	cancel     context.CancelFunc
	workers    sync.WaitGroup

	ordered chan *Line
	// awaited is the line that Next has taken from ordered but has not yet returned.
	awaited *Line
}

// A Line is one line of input and, once Next returns it, its outcome. Only its worker may access it until done is closed.
type Line struct {
	Number int
	// Row is the original row, if the input is read as rows. ID is the "id" member of a line that is a whole request.
	Row, ID rawjson.Value
	// Params is set instead of Result in a dry run.
	Result, Params rawjson.Value
	Err            error
	// Failure is why the line counts as failed: Err, an error result from the tool, or an unmet expectation.
	Failure error
	// WasSent is set if this run made the call. Took is then the call's duration.
	WasSent bool
	Took    time.Duration
	// EndsInput is set if the line only reports that the rest of the input could not be read.
	EndsInput bool

	// place is the line's position, counting from 1 and not counting blank lines and comments.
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

// Input returns the line's row, or else its parsed JSON, or nil.
func (l *Line) Input() rawjson.Value { return l.Row.Or(l.request) }

// Open returns a batch that is ready to start. It looks up the tool and validates the ARGs, so that those mistakes show before any call.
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

// checkGiven validates the ARGs. Missing required arguments are not an error here, since each line may supply them.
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
			for line, _ := wait.On(ctx, work); line != nil; line, _ = wait.On(ctx, work) { // line is nil once ctx ends.
				b.process(ctx, line)
			}
		})
	}
	return nil
}

// Next returns the next line with its outcome, or nil after the last. It calls beforeWaiting whenever it is about to
// block, and returns that function's error.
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

// Halt stops the batch from starting more lines, unless cause is nil. Next still returns the lines that are in flight.
func (b *Batch) Halt(cause error) {
	if cause != nil {
		b.halted.CompareAndSwap(nil, new(cause))
	}
}

// Err returns why the batch stopped before the end of its input. It returns nil if the cause was a line's own failure.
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
	// A failure from an earlier run does not stop this run, or --fail-fast could never get past that line.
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

// FailedFast reports whether a failure has stopped the batch because of FailFast.
func (b *Batch) FailedFast() bool { return b.FailFast && b.failed.Load() }

func (b *Batch) stopped() bool { return b.FailedFast() || b.Err() != nil }
