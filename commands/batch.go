package commands

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/urfave/cli/v2"

	"mcpq/internal/fault"
	"mcpq/internal/frame"
	"mcpq/internal/rawjson"
	"mcpq/internal/textfile"
	"mcpq/internal/wait"
	"mcpq/output"
)

const (
	maxParallel = 1024
	// lookahead is how many lines, for each worker, may wait behind a slow one.
	lookahead = 4
)

type batchOptions struct {
	clientOptions
	parallel          int
	failFast, noCheck bool
}

func (a *app) batchCommand() *cli.Command {
	o := batchOptions{parallel: 1}
	return &cli.Command{
		Usage: "make many calls over one connection", ArgsUsage: "SERVER [TOOL]",
		UsageText: `printf '{"a":1,"b":2}\n{"a":3,"b":4}\n' | mcpq batch demo add -q data.sum
echo '{"method":"resources/read","params":{"uri":"demo://about"}}' | mcpq batch demo`,
		Description: `Reads JSON Lines: the arguments if TOOL is given, and otherwise {"tool":...,"arguments":...} or {"method":...,"params":...}. ` +
			`Writes {"line":N,"result":...} or {"line":N,"error":...} for each, in order and as soon as it can. ` +
			"Exits 1 if any line fails. --timeout is for each line.",
		Flags: slices.Concat(group("Batch",
			number(&o.parallel, "parallel", "how many lines to work on at once"),
			toggle(&o.failFast, "fail-fast", "start no more lines once one has failed"),
			toggle(&o.noCheck, "no-check", "send even what the schema does not allow"),
		), o.output.lineFlags(), o.answers.flags(), a.connectFlags(&o.connectOptions)),
		Action: action(&o, a.batch),
	}
}

// A batch is a pipeline: read queues each line twice, for whichever worker is
// free and, in order, for write.
type batch struct {
	*batchOptions
	client  *client
	printer *output.Printer
	tool    string
	tools   toolbox
	failed  atomic.Bool
}

type batchLine struct {
	number  int
	text    []byte
	done    chan struct{}
	skipped bool
	result  rawjson.Value
	err     error
}

func (a *app) batch(ctx context.Context, o *batchOptions, words []string) error {
	word, rest, err := a.splitServer(words, 0, 1)
	if err != nil {
		return err
	}
	if o.parallel > maxParallel {
		return fault.Usage.Errorf("--parallel may be up to %d", maxParallel)
	}
	b := &batch{batchOptions: o, tool: cmp.Or(rest...)}
	if b.printer, err = a.printer(&o.output); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(a.untilStdoutCloses(ctx))
	defer cancel()
	o.answers.stdinIsTaken = true
	if b.client, err = a.connectTo(ctx, &o.clientOptions, word, nil); err != nil {
		return err
	}
	if b.tool != "" {
		if _, err := b.lookUp(ctx, b.tool); err != nil {
			return err
		}
	}
	return b.run(ctx, textfile.NewReader(a.streams.In))
}

func (b *batch) run(ctx context.Context, in io.Reader) error {
	work, ordered := make(chan *batchLine, b.parallel), make(chan *batchLine, lookahead*b.parallel)
	go b.read(ctx, frame.NewReader(in, b.client.MaxMessage), work, ordered)
	var workers sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	for range b.parallel {
		workers.Go(func() {
			for line, _ := wait.On(ctx, work); line != nil; line, _ = wait.On(ctx, work) {
				b.process(ctx, line)
			}
		})
	}
	defer workers.Wait() // for their cancellations to go out
	defer cancel()
	return b.write(ctx, ordered)
}

func (b *batch) read(ctx context.Context, in *frame.Reader, work, ordered chan<- *batchLine) {
	defer close(ordered)
	defer close(work)
	for number := 1; ctx.Err() == nil && !b.stopped(); number++ {
		text, err := in.Line()
		if errors.Is(err, io.EOF) {
			return
		}
		if err != nil || !isBlankOrComment(bytes.TrimSpace(text)) {
			line := &batchLine{number: number, text: text, err: fault.Usage.Wrap(err), done: make(chan struct{})}
			ordered <- line
			work <- line
		}
		if _, tooLarge := frame.IsTooLarge(err); err != nil && !tooLarge {
			return
		}
	}
}

func isBlankOrComment(line []byte) bool {
	return len(line) == 0 || line[0] == '#' || bytes.HasPrefix(line, []byte("//"))
}

func (b *batch) process(ctx context.Context, line *batchLine) {
	defer close(line.done)
	if line.skipped = b.stopped(); line.skipped {
		return
	}
	if line.err == nil {
		ctx, cancel := b.client.limited(ctx)
		defer cancel()
		line.result, line.err = b.send(ctx, line.text)
	}
	if line.failed() {
		b.failed.Store(true)
	}
}

func (b *batch) stopped() bool { return b.failFast && b.failed.Load() }

func (l *batchLine) failed() bool { return l.err != nil || l.result.Get("isError").True() }

// write flushes whenever it would have to wait, so that batch works as a coprocess.
func (b *batch) write(ctx context.Context, ordered <-chan *batchLine) error {
	out := b.printer.Stdout()
	var count tally
	for !b.stopped() || len(ordered) > 0 {
		line, err := flushAndAwait(ctx, out, ordered)
		if line == nil && err == nil {
			break
		}
		if err == nil {
			_, err = flushAndAwait(ctx, out, line.done)
		}
		if err == nil && !line.skipped {
			err = b.print(ctx, out, line, &count)
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(output.WriteError(out.Flush()), b.verdict(count))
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

func (b *batch) print(ctx context.Context, out *output.Sink, line *batchLine, count *tally) error {
	value := rawjson.NewObject().With("line", rawjson.Int(int64(line.number)))
	if line.err != nil {
		value = value.With("error", b.printer.ErrorJSON(line.err))
	} else {
		value = value.With("result", line.result)
	}
	if count.done++; line.failed() {
		if count.failed++; b.printer.Filter != nil { // which may hide it
			b.printer.Notef("line %d: %v", line.number, cmp.Or(line.err, output.ToolFailure(line.result)))
		}
	}
	err := b.printer.Line(ctx, out, value)
	if _, isFilter := errors.AsType[output.FilterError](err); isFilter { // the other lines' results are still wanted
		if !line.failed() {
			b.printer.Notef("line %d: %v", line.number, err)
			count.filterErr = output.Silent{Err: err}
		}
		err = nil
	}
	if time.Since(count.shown) > 100*time.Millisecond && !output.IsTerminal(b.printer.Out) {
		count.shown = time.Now()
		b.printer.Status(fmt.Sprintf("%d done, %d failed", count.done, count.failed))
	}
	return err
}

func (b *batch) verdict(count tally) error {
	if count.failed == 0 {
		return cmp.Or(count.filterErr, b.printer.Verdict())
	}
	return cmp.Or(b.client.conn.Err(), fault.Failed.Errorf("%d of %d lines failed", count.failed, count.done))
}
