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
	count             int
	read, noLists     bool
	event, cursorFile string
}

func watchCommand(e *env) *cli.Command {
	var o watchOptions
	return &cli.Command{
		Usage: "print changes to resources and lists, or events", ArgsUsage: "SERVER [URI...]",
		UsageText: `mcpq watch notes file:///todo.md --no-lists --read -q text
mcpq watch notes --count 1 --timeout 5m
mcpq watch pager --event incident.created severity=P1 --cursor-file incidents.cursor`,
		Description: `Prints a line of JSON, {"method":...,"uri":...}, each time one of the URIs or one of the server's lists changes. ` +
			"If the connection is lost, mcpq reconnects and subscribes again.\n\n" +
			"With --event, prints the server's events instead, each once and as the server sent it. " +
			"The words after SERVER are then the ARGs of the subscription.\n\n" +
			"--timeout ends the watch. That is an error (exit 7) only if you gave a --count that was not reached.",
		Flags: slices.Concat(group("Watch",
			number(&o.count, "count", "stop after this many changes"),
			toggle(&o.read, "read", `read each changed resource, and add its contents to the line as "result"`),
			toggle(&o.noLists, "no-lists", "do not print changes to lists"),
			notEmpty(&o.event, "event", "`EVENT` subscribe to this event instead of changes"),
			notEmpty(&o.cursorFile, "cursor-file", "`FILE` with --event, save the position in this file, and resume from it on the next run"),
		), o.output.lineFlags(), o.answers.flags(), o.clientFlags(e)),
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
	follow, err := o.follower(ctx, e, printer, uris)
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(untilStdoutCloses(ctx, e))
	defer abort(nil)
	o.adjust = func(opts *mcpconn.Options) {
		opts.OnNoStream = func() { abort(fault.Connection.Errorf("the server offers no stream on which changes could come")) }
		// A session reconnects to its server by itself, and a session that has ended does not come back.
		if !strings.HasPrefix(ref.Word, target.SessionPrefix) {
			opts.Restart, opts.Heal = mcpconn.RestartAlways, true
			opts.OnLost = func(err error, _ bool) { e.streams.Warn(err.Error() + "; reconnecting") }
		}
		if o.event != "" { // FollowEvents uses its cursor to recover from a missing or lost stream, and prints its own warnings.
			opts.OnNoStream, opts.OnLost = nil, nil
		}
	}
	return o.withClient(ctx, e, ref, func(c *client.Client) error {
		ctx, cancel := c.WithTimeout(ctx)
		defer cancel()
		err := follow(ctx, c)
		if fault.KindOf(err) == fault.Timeout && o.count == 0 {
			err = nil
		}
		return cmp.Or(err, printer.Verdict())
	})
}

// follower validates the flags and words, and returns the function that prints the requested changes or events.
func (o *watchOptions) follower(ctx context.Context, e *env, printer *output.Printer, words []string) (func(context.Context, *client.Client) error, error) {
	switch {
	case o.event == "" && o.cursorFile != "":
		return nil, fault.Usage.Errorf("--cursor-file needs --event")
	case o.event != "" && o.read:
		return nil, fault.Usage.Errorf("--read is for resources, and does not go with --event")
	case o.event == "":
		return func(ctx context.Context, c *client.Client) error {
			if o.recordFile != "" && !c.Conn.Server().Modern() {
				e.streams.Warn("a legacy server's changes are not recorded; watch it through a session, with --protocol modern")
			}
			ctx, changes, stop := c.Follow(ctx, mcp.Filter{Tools: !o.noLists, Prompts: !o.noLists, Resources: !o.noLists, URIs: words})
			defer stop()
			return o.printChanges(ctx, c, printer, changes, e.shutdown.extend)
		}, nil
	}
	arguments, err := new(argumentOptions).read(ctx, argumentSource(e, 0), words)
	return func(ctx context.Context, c *client.Client) error {
		out := printer.Stdout()
		return c.FollowEvents(ctx, client.Subscription{
			Name: o.event, Arguments: arguments, CursorFile: o.cursorFile, Count: o.count,
			Print: func(event rawjson.Value) error { return printAtOnce(ctx, c, printer, out, event) },
		})
	}, err
}

// printAtOnce prints and flushes one line, even if ctx has ended.
func printAtOnce(ctx context.Context, c *client.Client, printer *output.Printer, out *output.Sink, line rawjson.Value) error {
	filtering, cancel := c.WithTimeout(context.WithoutCancel(ctx))
	defer cancel()
	if err := printer.Line(filtering, out, line); err != nil {
		return err
	}
	return output.WriteError(out.Flush())
}

// printChanges prints each change. When ctx ends, it still prints the changes already received, and it calls progress after
// each one so that an interrupted command gets the time for all of them.
func (o *watchOptions) printChanges(
	ctx context.Context, c *client.Client, printer *output.Printer, changes <-chan *jsonrpc.Message, progress func(),
) (unread error) {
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
			unread = context.Cause(ctx) // If ctx has ended, the resource cannot be read, so --count is not really reached.
		}
		if err := printAtOnce(ctx, c, printer, out, o.describe(ctx, c, printer, change)); err != nil {
			return err
		}
		progress()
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
