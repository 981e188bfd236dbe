package commands

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"mcpq/internal/client"
	"mcpq/internal/target"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
	"mcpq/output"
)

type watchOptions struct {
	clientOptions
	count         int
	read, noLists bool
}

func watchCommand(e *env) *cli.Command {
	var o watchOptions
	return &cli.Command{
		Usage: "print changes to resources and lists", ArgsUsage: "SERVER [URI...]",
		UsageText: `mcpq watch notes file:///todo.md --no-lists --read -q text
mcpq watch notes --count 1 --timeout 5m`,
		Description: `Prints {"method":...,"uri":...} for each change, and subscribes again after a reconnect. ` +
			"--timeout ends the watch; that is exit 7 only if --count was not reached.",
		Flags: slices.Concat(group("Watch",
			number(&o.count, "count", "stop after this many changes"),
			toggle(&o.read, "read", `add a changed resource's contents, as "result"`),
			toggle(&o.noLists, "no-lists", "leave out changes to lists"),
		), o.output.lineFlags(), o.answers.flags(), o.connectFlags(e)),
		Action: action(e, &o, runWatch),
	}
}

func runWatch(ctx context.Context, e *env, o *watchOptions, words []string) error {
	ref, uris, err := e.line.splitServer(words, 0, anyNumber)
	if err != nil {
		return err
	}
	printer, err := o.output.printer(e)
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(untilStdoutCloses(ctx, e))
	defer abort(nil)
	o.adjust = func(opts *mcpconn.Options) {
		opts.OnNoStream = func() { abort(fault.Connection.Errorf("the server offers no stream on which changes could come")) }
		// A session heals by itself, and does not come back once it has ended.
		if !strings.HasPrefix(ref.Word, target.SessionPrefix) {
			opts.Restart, opts.Heal = mcpconn.RestartAlways, true
			opts.OnLost = func(err error, _ bool) { e.streams.Warn(err.Error() + "; reconnecting") }
		}
	}
	return o.withClient(ctx, e, ref, func(c *client.Client) error {
		if o.recordFile != "" && !c.Conn.Server().Modern() {
			e.streams.Warn("a legacy server's changes are not recorded; watch it through a session, with --protocol modern")
		}
		ctx, cancel := c.WithTimeout(ctx)
		defer cancel()
		ctx, changes, stop := c.Follow(ctx, mcp.Filter{Tools: !o.noLists, Prompts: !o.noLists, Resources: !o.noLists, URIs: uris})
		defer stop()
		err := o.printChanges(ctx, c, printer, changes)
		if fault.KindOf(err) == fault.Timeout && o.count == 0 {
			err = nil
		}
		return cmp.Or(err, printer.Verdict())
	})
}

// printChanges also prints what was heard before ctx ended, however far behind the reader is.
func (o *watchOptions) printChanges(ctx context.Context, c *client.Client, printer *output.Printer, changes <-chan *jsonrpc.Message) (unread error) {
	out := printer.Stdout()
	for seen := 0; o.count == 0 || seen < o.count; seen++ {
		change, err := wait.On(ctx, changes)
		if err != nil && len(changes) == 0 {
			return err
		}
		if err != nil {
			change = <-changes
		}
		if o.read && change.Method == mcp.ResourceUpdated {
			unread = context.Cause(ctx) // It is too late to read this one, so the count is not really reached.
		}
		filtering, cancel := c.WithTimeout(context.WithoutCancel(ctx))
		err = printer.Line(filtering, out, o.describe(ctx, c, printer, change))
		if cancel(); err != nil {
			return err
		}
		if err := out.Flush(); err != nil {
			return output.WriteError(err)
		}
	}
	return unread
}

func (o *watchOptions) describe(ctx context.Context, c *client.Client, printer *output.Printer, change *jsonrpc.Message) rawjson.Value {
	line := rawjson.NewObject().WithText("method", change.Method)
	for name, value := range change.Params.Members() {
		line = line.WithDefault(name.Text(), value)
	}
	if !o.read || change.Method != mcp.ResourceUpdated {
		return line
	}
	result, err := c.Request(ctx, mcp.ReadResource, rawjson.NewObject().With("uri", change.Params.Get("uri")))
	if err != nil {
		return line.With("error", printer.ErrorJSON(err))
	}
	return line.With("result", result)
}
