package commands

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/contract"
	"mcpq/internal/target"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

type diffOptions struct {
	clientOptions
	failOn contract.Class
}

func diffCommand(e *env) *cli.Command {
	o := diffOptions{failOn: contract.Breaking}
	return &cli.Command{
		Usage: "show how a server has changed since a snapshot", ArgsUsage: "FILE SERVER|FILE",
		UsageText: `mcpq diff demo.snapshot.json demo
mcpq diff old.json new.json --fail-on notice`,
		Description: "Compares the snapshot in FILE with a server, or with a second snapshot. " +
			"Prints one change per line, with its class, item and description separated by tabs. Exits 1 if a change is breaking. " +
			"The classes are:\n\n" +
			"  breaking  a call that worked may now fail, or a result may lack something\n" +
			"            that was promised\n" +
			"  notice    changes what a model reads or may do, or cannot be classified\n" +
			"  safe      any other change",
		Flags: slices.Concat(group("Diff",
			choice(&o.failOn, "fail-on", "exit 1 on a change of this class or a more serious one (default breaking)", string(contract.Breaking), string(contract.Notice), string(contract.Safe)),
		), o.flags(e)),
		Action: action(e, &o, runDiff),
	}
}

func runDiff(ctx context.Context, e *env, o *diffOptions, words []string) error {
	printer, err := o.output.printer(e)
	if err = cmp.Or(e.line.expect(words, 1, 2), err); err != nil {
		return err
	}
	ref, _, err := e.line.splitServer(words[1:], 0, 0)
	if err != nil {
		return err
	}
	before, err := contract.Read(words[0])
	if err != nil {
		return err
	}
	after, err := o.snapshotOrFile(ctx, e, ref)
	if err != nil {
		return err
	}
	changes := contract.Diff(before, after)
	if err := printChanges(ctx, printer, changes); err != nil {
		return err
	}
	if len(changes) > 0 && changes[0].Class.AtLeast(o.failOn) {
		return output.Silent{Err: fault.Failed.Errorf("a change is of the class %s", changes[0].Class)}
	}
	return nil
}

func (o *diffOptions) snapshotOrFile(ctx context.Context, e *env, ref target.Ref) (*contract.Snapshot, error) {
	if _, err := os.Stat(ref.Word); err == nil {
		if _, err := o.resolver(e).Resolve(ref); err != nil {
			return contract.Read(ref.Word)
		}
	}
	return o.snapshot(ctx, e, ref)
}

func printChanges(ctx context.Context, printer *output.Printer, changes []contract.Change) error {
	if printer.Structured() {
		return printer.Value(ctx, rawjson.Of(append([]contract.Change{}, changes...)))
	}
	rows := make([][]string, len(changes))
	for i, change := range changes {
		rows[i] = []string{string(change.Class), change.Item, change.Change}
	}
	return printer.Report(rows)
}
