package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"mcpq/internal/client"
	"mcpq/internal/client/batch"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

const maxParallel = 1024

type batchOptions struct {
	clientOptions
	batch batch.Options
}

func batchCommand(e *env) *cli.Command {
	o := batchOptions{batch: batch.Options{Parallel: 1}}
	return &cli.Command{
		Usage: "make many calls over one connection", ArgsUsage: "SERVER [TOOL]",
		UsageText: `printf '{"a":1,"b":2}\n{"a":3,"b":4}\n' | mcpq batch demo add -q data.sum
echo '{"method":"resources/read","params":{"uri":"demo://about"}}' | mcpq batch demo`,
		Description: `Reads JSON Lines: the arguments if TOOL is given, and otherwise {"tool":...,"arguments":...} or {"method":...,"params":...}. ` +
			`Writes {"line":N,"result":...} or {"line":N,"error":...} for each, in order and as soon as it can. ` +
			"Exits 1 if any line fails. --timeout is for each line.",
		Flags: slices.Concat(group("Batch",
			number(&o.batch.Parallel, "parallel", "how many lines to work on at once"),
			toggle(&o.batch.FailFast, "fail-fast", "start no more lines once one has failed"),
			toggle(&o.batch.NoCheck, "no-check", "send even what the schema does not allow"),
		), o.output.lineFlags(), o.answers.flags(), o.connectFlags(e)),
		Action: action(e, &o, runBatch),
	}
}

func runBatch(ctx context.Context, e *env, o *batchOptions, words []string) error {
	ref, rest, err := e.line.splitServer(words, 0, 1)
	if err != nil {
		return err
	}
	if o.batch.Parallel > maxParallel {
		return fault.Usage.Errorf("--parallel may be up to %d", maxParallel)
	}
	printer, err := o.output.printer(e)
	if err != nil {
		return err
	}
	ctx = untilStdoutCloses(ctx, e)
	o.batch.Tool, o.batch.Warn, o.answers.stdinIsTaken = cmp.Or(rest...), e.streams.Warn, true
	return o.withClient(ctx, e, ref, func(c *client.Client) error {
		lines, err := batch.Start(ctx, c, textfile.NewReader(e.streams.In), o.batch)
		if err != nil {
			return err
		}
		p := &batchPrinter{Printer: printer, out: printer.Stdout()}
		err = p.printInOrder(ctx, lines)
		if rest := lines.Stop(); ctx.Err() != nil && fault.KindOf(context.Cause(ctx)) != fault.BrokenPipe {
			err = cmp.Or(p.printRest(ctx, rest, e.shutdown.extend), err)
		}
		return cmp.Or(err, p.verdict(c))
	})
}

// A batchPrinter prints the lines of a batch, on one goroutine.
type batchPrinter struct {
	*output.Printer
	out *output.Sink

	done, failed int
	filterErr    error
	shown        time.Time
}

func (p *batchPrinter) flush() error { return output.WriteError(p.out.Flush()) }

// printInOrder flushes whenever it would have to wait, so that batch works as a coprocess.
func (p *batchPrinter) printInOrder(ctx context.Context, lines *batch.Batch) error {
	for {
		line, err := lines.Next(ctx, p.flush)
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

func (p *batchPrinter) print(ctx context.Context, line *batch.Line) error {
	value := rawjson.NewObject().With("line", rawjson.Int(int64(line.Number)))
	if line.Err != nil {
		value = value.With("error", p.ErrorJSON(line.Err))
	} else {
		value = value.With("result", line.Result)
	}
	if p.done++; line.Failed() {
		if p.failed++; p.Filter != nil { // The filter may hide the failure.
			p.Notef("line %d: %v", line.Number, cmp.Or(line.Err, output.ToolFailure(line.Result)))
		}
	}
	// An interrupt must not stop the filter, or the line would be lost or half printed.
	err := p.Line(context.WithoutCancel(ctx), p.out, value)
	if _, isFilter := errors.AsType[output.FilterError](err); isFilter { // The other lines' results are still wanted.
		if !line.Failed() {
			p.Notef("line %d: %v", line.Number, err)
			p.filterErr = output.Silent{Err: err}
		}
		err = nil
	}
	if time.Since(p.shown) > 100*time.Millisecond && !output.IsTerminal(p.Out) {
		p.shown = time.Now()
		p.Status(fmt.Sprintf("%d done, %d failed", p.done, p.failed))
	}
	return err
}

func (p *batchPrinter) verdict(c *client.Client) error {
	if p.failed == 0 {
		return cmp.Or(p.filterErr, p.Verdict())
	}
	return cmp.Or(c.Conn.Err(), fault.Failed.Errorf("%d of %d lines failed", p.failed, p.done))
}
