package commands

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/rawjson"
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
	// printed is called after each line that is printed once the batch is interrupted.
	printed func()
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
	b := &batch{batchOptions: o, tool: cmp.Or(rest...), printed: a.extendWindDown}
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
	ctx, cancel := context.WithCancel(ctx)
	go b.read(ctx, frame.NewReader(in, b.client.MaxMessage), work, ordered)
	var workers sync.WaitGroup
	for range b.parallel {
		workers.Go(func() {
			for line, _ := wait.On(ctx, work); line != nil; line, _ = wait.On(ctx, work) {
				b.process(ctx, line)
			}
		})
	}
	w := &batchWriter{batch: b, out: b.printer.Stdout(), ordered: ordered}
	err := w.write(ctx)
	interrupted := ctx.Err() != nil && fault.KindOf(context.Cause(ctx)) != fault.BrokenPipe
	cancel()
	workers.Wait() // for their cancellations to go out
	if interrupted {
		return cmp.Or(w.writeRest(context.WithoutCancel(ctx)), err)
	}
	return err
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
			line := &batchLine{number: number, text: text, err: fault.Usage.Wrap(frame.WithHint(err, flagFor)), done: make(chan struct{})}
			if wait.Send(ctx, ordered, line) != nil || wait.Send(ctx, work, line) != nil {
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

func (b *batch) process(ctx context.Context, line *batchLine) {
	defer close(line.done)
	if line.skipped = b.stopped() || ctx.Err() != nil; line.skipped {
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
