package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/base/units"
	"mcpq/internal/store/cache"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
	"mcpq/output"
)

// clientOptions are the flags of the commands that ask a server for something.
type clientOptions struct {
	connectOptions
	output  outputOptions
	answers answerOptions
}

func (a *app) clientFlags(o *clientOptions) []cli.Flag {
	return slices.Concat(o.output.flags(), o.answers.flags(), a.connectFlags(&o.connectOptions))
}

// A client is a connection with a user behind it.
type client struct {
	*route
	conn    *mcpconn.Conn
	streams *output.Streams
	verbose bool
	// untied answers the questions that cannot be tied to one request.
	untied *answerer
}

// connectTo is connect for a command that has no ARGs.
func (a *app) connectTo(ctx context.Context, o *clientOptions, word string, adjust func(*mcpconn.Options)) (*client, error) {
	s, err := a.resolve(&o.connectOptions, word)
	if err != nil {
		return nil, err
	}
	answers, err := a.newAnswerer(&o.answers, a.argumentSource(s.MaxMessage))
	if err != nil {
		return nil, err
	}
	return a.connect(ctx, o, s, answers, adjust)
}

// connect opens a client that is closed when mcpq exits. Adjust may change its
// options. If the server cannot be reached, the client still tells of the login.
func (a *app) connect(ctx context.Context, o *clientOptions, s *server, answers *answerer, adjust func(*mcpconn.Options)) (*client, error) {
	r, err := a.route(&o.connectOptions, s, a.mayLogIn(&o.connectOptions))
	if err != nil {
		return nil, err
	}
	if r.isSession() && r.options.Protocol.IsLegacy() && o.answers.roots != nil {
		a.streams.Warn(`the session's server may have settled on its roots already; give --root to "mcpq session start"`)
	}
	c := &client{route: r, streams: a.streams, verbose: o.verbose, untied: answers}
	r.options.Capabilities, r.options.Handler = answers.capabilities(), c.handler(answers)
	if o.verbose {
		r.options.LogLevel = "debug"
	}
	if adjust != nil {
		adjust(&r.options)
	}
	if c.conn, err = mcpconn.Connect(ctx, r.target, r.options); err != nil {
		return c, c.explain(err)
	}
	a.atExit(c.conn.Close)
	return c, nil
}

func (c *client) handler(answers *answerer) mcpconn.Handler {
	return mcpconn.Handler{Notify: c.show, Answer: answers.answer, TaskStatus: func(task rawjson.Value) {
		c.streams.Status(fmt.Sprintf("task %s: %s", task.Get("status").Text(), task.Get("statusMessage").Text()))
	}}
}

func (c *client) show(m *jsonrpc.Message) {
	params := m.Params
	switch {
	case m.Method == mcp.Progress:
		c.streams.Progress(params.Get("progress").Float(), params.Get("total").Float(), params.Get("message").Text())
	case m.Method == mcp.Log && c.verbose:
		source := strings.TrimSpace(params.Get("level").Text() + " " + params.Get("logger").Text())
		c.streams.Say(fmt.Sprintf("[%s] %s", source, params.Get("data").Display()))
	}
}

// limited applies --timeout.
func (c *client) limited(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, c.Timeout, fault.Timeout.Errorf("timed out after %s; allow more with --timeout", units.FormatDuration(c.Timeout)))
}

// request makes one request, and answers the questions that come with it.
func (c *client) request(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error) {
	c.untied.letRootsSettle(ctx)
	return c.answering(func(h mcpconn.Handler) (rawjson.Value, error) { return c.conn.Call(ctx, method, params, h) })
}

// answering fails if a question went unanswered, whatever the server made of that.
func (c *client) answering(ask func(mcpconn.Handler) (rawjson.Value, error)) (rawjson.Value, error) {
	answers := c.untied.fresh()
	result, err := ask(c.handler(answers))
	return result, cmp.Or(answers.takeFailure(), c.untied.takeFailure(), c.explain(err))
}

// explain turns the errors that are really something else into that.
func (c *client) explain(err error) error {
	rpc, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok {
		return err
	}
	needs := rpc.Data.Get("requiredCapabilities")
	switch relayed := rpc.Relayed(); {
	case relayed != nil && c.Alias != "": // the relay is mcpq's own
		return relayed
	case rpc.Code == mcp.CodeURLElicitation:
		var pages []string
		for question := range rpc.Data.Get("elicitations").Elements() {
			pages = append(pages, question.Get("url").Text())
		}
		return fault.Input.Errorf("%w; visit %s and run this again", rpc, strings.Join(pages, " and "))
	case rpc.Code != mcp.CodeMissingCapability:
		return err
	case needs.Get("sampling") != nil:
		return fault.Input.Errorf("the server needs a model: %w; give one with --sample-with COMMAND", rpc)
	case needs.Get("roots") != nil:
		return fault.Input.Errorf("the server needs roots: %w; give one with --root DIR", rpc)
	case needs.Get("elicitation") != nil:
		return fault.Input.Errorf("the server needs to ask something: %w; leave out --no-input", rpc)
	default:
		return err
	}
}

func (r *route) cacheKey(what string) []string {
	if r.login == nil {
		return []string{r.identity(), what}
	}
	return []string{r.identity(), what, r.login.State().ID}
}

// list fetches a list, and keeps it where a later call or completion could use it.
func (c *client) list(ctx context.Context, list mcp.List) ([]rawjson.Value, error) {
	listing, err := c.conn.List(ctx, list)
	if err == nil && (c.Word != "" && c.Alias == "" || listing.TTL > 0 && !c.isSession()) {
		cache.Save(listing.Items, listing.TTL, c.cacheKey(list.Name)...)
	}
	return listing.Items, c.explain(err)
}

// cachedTool returns a tool's definition if the server's ttlMs still covers it.
func (c *client) cachedTool(name string) rawjson.Value {
	if !c.conn.Server().Modern() || c.Alias != "" {
		return nil
	}
	entry, ok := cache.Load(c.cacheKey(mcp.Tools().Name)...)
	if !ok || entry.Age >= entry.TTL {
		return nil
	}
	return named(entry.Items, name)
}

func named(items []rawjson.Value, name string) rawjson.Value {
	for _, item := range items {
		if item.Get("name").Is(name) {
			return item
		}
	}
	return nil
}

// find returns a tool's or a prompt's definition, or an error that suggests another.
func (c *client) find(ctx context.Context, list mcp.List, name string) (rawjson.Value, error) {
	items, err := c.list(ctx, list)
	if item := named(items, name); item != nil || err != nil {
		return item, err
	}
	return nil, unknownItem(list, name, items)
}

func unknownItem(list mcp.List, name string, items []rawjson.Value) error {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.Get("name").Text()
	}
	hint := cmp.Or(suggest.Hint(name, names), fmt.Sprintf(`; "mcpq list" shows the server's %s`, list.Name))
	return fault.Usage.Errorf("unknown %s %q%s", strings.TrimSuffix(list.Name, "s"), name, hint)
}
