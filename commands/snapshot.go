package commands

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"mcpq/internal/client"
	"mcpq/internal/contract"
	"mcpq/internal/target"
)

func snapshotCommand(e *env) *cli.Command {
	var o clientOptions
	return &cli.Command{
		Usage: "record what a server offers, as JSON", ArgsUsage: "SERVER",
		UsageText: `mcpq snapshot demo -o demo.snapshot.json`,
		Description: "Prints the server's tools, prompts, resources, templates, capabilities and instructions as sorted, indented JSON. " +
			`The output does not depend on the order in which the server lists them, so you can keep it in version control and compare it with "mcpq diff".`,
		Flags: slices.Concat(group("Output", text(&o.output.path, "output,o", "`FILE` write to this file, which is replaced only on success"), jsonFlag(new(bool))),
			o.answers.flags(), o.clientFlags(e)),
		Action: action(e, &o, runSnapshot),
	}
}

func runSnapshot(ctx context.Context, e *env, o *clientOptions, words []string) error {
	ref, _, err := e.line.splitServer(words, 0, 0)
	if err != nil {
		return err
	}
	printer, err := o.output.printer(e)
	if err != nil {
		return err
	}
	snapshot, err := o.snapshot(ctx, e, ref)
	if err != nil {
		return err
	}
	text, err := snapshot.Text()
	if err != nil {
		return err
	}
	return printer.Text(string(text))
}

// snapshot takes a snapshot of the server. It ignores pins, because a new snapshot is how the user reviews and accepts a change.
func (o *clientOptions) snapshot(ctx context.Context, e *env, ref target.Ref) (snapshot *contract.Snapshot, err error) {
	s, answers, err := o.prepare(e, ref)
	if err != nil {
		return nil, err
	}
	o.live, o.withoutPins = true, true
	err = o.withRoute(ctx, e, s, o.mayLogIn(e), func(route *target.Route) error {
		return o.connect(ctx, e, route, answers, func(c *client.Client) (err error) {
			snapshot, err = c.Snapshot(ctx)
			return err
		})
	})
	return snapshot, err
}
