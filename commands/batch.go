package commands

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/client"
	"mcpq/internal/client/batch"
	"mcpq/internal/system/junit"
	"mcpq/internal/system/textfile"
	"mcpq/output"
)

const maxParallel = 1024

type batchOptions struct {
	clientOptions
	batch       batch.Options
	rows, junit string
	stats       bool
}

func batchCommand(e *env) *cli.Command {
	o := batchOptions{batch: batch.Options{Parallel: 1, Streams: e.streams}}
	return &cli.Command{
		Usage: "make many calls over one connection", ArgsUsage: "SERVER [TOOL [ARG...]]",
		UsageText: `printf '{"a":1,"b":2}\n{"a":3,"b":4}\n' | mcpq batch demo add -q data.sum
mcpq batch crm lookup --rows people.csv --parallel 8 --journal run.log --format csv -o out.csv
echo '{"method":"resources/read","params":{"uri":"demo://about"}}' | mcpq batch demo`,
		Description: "Reads JSON Lines from stdin, and makes one call for each line. " +
			"If TOOL is given, each line is an object of arguments, and the ARGs are added to every call. " +
			"Otherwise each line is a full request:\n\n" +
			"  {\"tool\":...,\"arguments\":...}\n" +
			"  {\"method\":...,\"params\":...}\n\n" +
			"A full request may also have an \"id\" to copy to the output, an \"assert\" filter that must be true, and \"expect\":\"error\" if the call should fail.\n\n" +
			`Prints {"line":N,"result":...} or {"line":N,"error":...} for each line, in input order, as soon as it is ready. ` +
			"Exits 1 if any line fails.\n\n" +
			"--timeout applies to each line. -e tests only the last output, so use --assert to test every line.",
		Flags: slices.Concat(group("Batch",
			text(&o.rows, "rows", "`FILE` read the input from a CSV, TSV or JSON file whose columns are the arguments; use - for stdin"),
			number(&o.batch.Parallel, "parallel", "maximum number of calls to run at once"),
			parsedInto(&o.batch.Interval, "rate", "`RATE` limit the rate of calls, as in 5/s or 60/m", func(text string) (time.Duration, error) {
				rate, err := units.ParseRate(text)
				return rate.Each, err
			}),
			text(&o.batch.Journal, "journal", "`FILE` record each call in this file, so that a rerun resumes without repeating calls"),
			toggle(&o.batch.RetryFailed, "retry-failed", "with --journal, repeat the calls that were answered with an error"),
			toggle(&o.stats, "stats", "print the count, rate and latency of the calls to stderr at the end"),
			toggle(&o.batch.FailFast, "fail-fast", "start no more calls after the first failure"),
			toggle(&o.batch.NoCheck, "no-check", "do not validate the arguments against the schema"),
			toggle(&o.batch.DryRun, "dry-run", "print each line's params without sending the request"),
			text(&o.junit, "junit", "`FILE` write a JUnit report, with a test for each line"),
		), group("Batch", retryFlags(&o.retry)...), o.flags(e), o.output.assertFlags()),
		Action: action(e, &o, runBatch),
	}
}

func runBatch(ctx context.Context, e *env, o *batchOptions, words []string) error {
	return withReport(e, o.junit, words, func(report *junit.Report) (verdict, cut error) {
		p := &batchPrinter{junit: report}
		cut = o.run(ctx, e, words, p)
		return p.verdict, cut
	})
}

// run runs the batch. It returns an error only if the batch stopped early. The outcome of a finished batch is in p.verdict.
func (o *batchOptions) run(ctx context.Context, e *env, words []string, p *batchPrinter) error {
	ref, rest, err := e.line.splitServer(words, 0, anyNumber)
	if err != nil {
		return err
	}
	if o.batch.Parallel > maxParallel {
		return fault.Usage.Errorf("--parallel may be up to %d", maxParallel)
	}
	if err := cmp.Or(e.line.needs("retry-failed", "journal"), e.line.needs("idempotent", "retry")); err != nil {
		return err
	}
	// With --rows, --raw-cells also affects how the input is read, so it is allowed without --format.
	o.batch.RawCells, o.output.rawCells = o.output.rawCells, o.output.rawCells && (o.rows == "" || o.output.format != "")
	if p.Printer, err = o.output.printer(e); err != nil {
		return err
	}
	o.batch.Scope = &o.output.scope
	if o.batch.Assertions, err = output.CompileAssertions(o.output.assertions, o.batch.Scope); err != nil {
		return err
	}
	in, err := o.openInput(e)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := o.readWords(ctx, e, rest); err != nil {
		return err
	}
	if o.output.path == "" {
		ctx = untilStdoutCloses(ctx, e)
	}
	return o.withClient(ctx, e, ref, func(c *client.Client) error {
		if p.lines, err = batch.Open(ctx, c, o.batch); err != nil {
			return err
		}
		if o.stats {
			p.stats = batch.NewStats()
			defer p.printStats()
		}
		return p.printBatch(ctx, e, textfile.NewReader(in))
	})
}

func (o *batchOptions) openInput(e *env) (io.ReadCloser, error) {
	o.batch.Rows, o.answers.stdinIsTaken = o.rows != "", o.rows == "" || o.rows == "-"
	if o.answers.stdinIsTaken {
		return io.NopCloser(e.streams.In), nil
	}
	file, err := os.Open(o.rows)
	if err != nil {
		return nil, fault.Usage.Errorf("--rows: %w", err)
	}
	return file, nil
}

func (o *batchOptions) readWords(ctx context.Context, e *env, words []string) error {
	if len(words) == 0 {
		return nil
	}
	source := argumentSource(e, o.MaxMessage)
	if o.answers.stdinIsTaken {
		source.ReserveStdin()
	}
	arguments, err := new(argumentOptions).read(ctx, source, words[1:])
	if err == nil {
		o.batch.Tool, o.batch.Words = words[0], arguments.Words
	}
	return err
}
