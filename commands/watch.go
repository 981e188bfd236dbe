package commands

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
	"mcpq/output"
)

// watchBacklog is how many changes may wait to be printed.
const watchBacklog = 10000

type watchOptions struct {
	clientOptions
	count         int
	read, noLists bool
}

func (a *app) watchCommand() *cli.Command {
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
		), o.output.lineFlags(), o.answers.flags(), a.connectFlags(&o.connectOptions)),
		Action: action(&o, a.watch),
	}
}

func (a *app) watch(ctx context.Context, o *watchOptions, words []string) error {
	word, uris, err := a.splitServer(words, 0, anyNumber)
	if err != nil {
		return err
	}
	printer, err := a.printer(&o.output)
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(a.untilStdoutCloses(ctx))
	defer abort(nil)
	c, err := a.connectTo(ctx, &o.clientOptions, word, func(opts *mcpconn.Options) {
		opts.OnNoStream = func() { abort(fault.Connection.Errorf("the server offers no stream on which changes could come")) }
		if !strings.HasPrefix(word, sessionPrefix) { // a session heals by itself, and does not come back once it has ended
			opts.Restart, opts.Heal = mcpconn.RestartAlways, true
			opts.OnLost = func(err error, _ bool) { a.streams.Warn(err.Error() + "; reconnecting") }
		}
	})
	if err != nil {
		return err
	}
	ctx, cancel := c.limited(ctx)
	defer cancel()
	filter := mcp.Filter{Tools: !o.noLists, Prompts: !o.noLists, Resources: !o.noLists, URIs: uris}
	ctx, changes, stop := c.follow(ctx, filter)
	defer stop()
	err = o.printChanges(ctx, c, printer, changes)
	if fault.KindOf(err) == fault.Timeout && o.count == 0 {
		err = nil
	}
	return cmp.Or(err, printer.Verdict())
}

// follow listens in the background. Its context ends when the listening does.
func (c *client) follow(ctx context.Context, filter mcp.Filter) (_ context.Context, _ <-chan *jsonrpc.Message, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	changes, done := make(chan *jsonrpc.Message, watchBacklog), make(chan struct{})
	listener := mcpconn.Listener{Filter: filter}
	listener.Ready = func(agreed mcp.Filter) {
		switch refused := slices.DeleteFunc(slices.Clone(filter.URIs), func(uri string) bool { return slices.Contains(agreed.URIs, uri) }); {
		case len(refused) > 0:
			cancel(fault.Usage.Errorf("the server does not report changes to %s", strings.Join(refused, ", ")))
		case agreed.Empty():
			cancel(fault.Usage.Errorf("there is nothing to watch; name a resource that the server reports changes to"))
		default:
			c.streams.Notef("watching")
		}
	}
	listener.Changed = func(m *jsonrpc.Message) {
		select {
		case changes <- m:
		default:
			if ctx.Err() == nil { // This is said at once, since a reader that never returns would not hear it.
				c.streams.Warn("changes are being lost")
			}
			cancel(fault.Output.Errorf("the reader has fallen %d changes behind", watchBacklog))
		}
	}
	go func() {
		defer close(done)
		cancel(c.explain(c.conn.Listen(ctx, listener)))
	}()
	return ctx, changes, func() {
		cancel(nil)
		<-done
	}
}

func (o *watchOptions) printChanges(ctx context.Context, c *client, printer *output.Printer, changes <-chan *jsonrpc.Message) error {
	out := printer.Stdout()
	for seen := 0; o.count == 0 || seen < o.count; seen++ {
		change, err := wait.On(ctx, changes)
		if err != nil && len(changes) == 0 {
			return err
		}
		if err != nil { // What has been heard is printed, however the watch ends.
			change = <-changes
		}
		if err := cmp.Or(printer.Line(context.WithoutCancel(ctx), out, o.describe(ctx, c, change)), output.WriteError(out.Flush())); err != nil {
			return err
		}
	}
	return nil
}

func (o *watchOptions) describe(ctx context.Context, c *client, change *jsonrpc.Message) rawjson.Value {
	line := rawjson.NewObject().WithText("method", change.Method)
	for name, value := range change.Params.Members() {
		line = line.WithDefault(name.Text(), value)
	}
	if !o.read || change.Method != mcp.ResourceUpdated {
		return line
	}
	result, err := c.request(ctx, mcp.ReadResource, rawjson.NewObject().With("uri", change.Params.Get("uri")))
	if err != nil {
		return line.With("error", c.streams.ErrorJSON(err))
	}
	return line.With("result", result)
}
