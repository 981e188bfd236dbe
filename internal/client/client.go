// Package client makes requests on behalf of a person or a script. It converts and validates arguments, answers the server's questions, retries,
// and waits for tasks. Finding the server belongs in package target, and the connection itself in package mcpconn.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"mcpq/internal/ask"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/relay"
	"mcpq/internal/target"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
	"mcpq/output"
)

// Options configure a Client.
type Options struct {
	Answers *ask.Answers
	// Streams show progress, and with Verbose the server's logs.
	Streams *output.Streams
	Verbose bool
	// Strict refuses a result that breaks the specification or its outputSchema.
	Strict bool
	// Strays is required with Strict, and must receive the route's stray output.
	Strays *Strays
	Retry  Retry
	// Adjust, if set, changes the options of the connection.
	Adjust func(*mcpconn.Options)
	// OnCall, if set, is called after each request that may have changed the server's state.
	OnCall func()
}

// A Client is a connection that acts for a user. It is safe for concurrent use.
type Client struct {
	*target.Route
	Conn *mcpconn.Conn
	opts Options
	// general answers the questions that cannot be tied to one request.
	general *ask.Answerer
	// warnedOf is the set of tool names that warnIfSwitchedOff has already checked.
	warnedOf sync.Map
	// awaited is the set of requests that have already been reported as slow.
	awaited sync.Map
	// outputs caches the compiled output schemas for Strict, keyed by the schema's text.
	outputs sync.Map
	// found caches the tool definitions that were looked up for Strict, keyed by name.
	found sync.Map
}

// Connect returns a Client, which the caller must Close before it closes the route.
func Connect(ctx context.Context, route *target.Route, opts Options) (c *Client, err error) {
	err = opts.Retry.do(ctx, opts.Streams, true, func() (err error) {
		c, err = connect(ctx, route, opts)
		return err
	})
	return c, err
}

func connect(ctx context.Context, route *target.Route, opts Options) (_ *Client, err error) {
	if err := route.Wake(ctx); err != nil {
		return nil, err
	}
	c, conn := &Client{Route: route, opts: opts, general: opts.Answers.NewAnswerer()}, route.Options
	if route.IsSession() && conn.Protocol.IsLegacy() && opts.Answers.HasRoots() {
		opts.Streams.Warn(`the session's server may have read its roots already; give --root to "mcpq session start"`)
	}
	conn.Capabilities, conn.Handler = opts.Answers.Capabilities(), c.handler(c.general)
	if opts.Verbose {
		conn.LogLevel = "debug"
	}
	if opts.Strict {
		conn.Intercept = relay.Around(relay.Intercept(relay.OnRequests(c.strictly)), conn.Intercept)
	}
	if opts.Retry.Times > 0 {
		conn.Restart = mcpconn.RestartAlways
	}
	if opts.Adjust != nil {
		opts.Adjust(&conn)
	}
	if c.Conn, err = mcpconn.Connect(ctx, route.Target, conn); err != nil {
		return nil, c.explain(err)
	}
	if opts.Strict {
		if err := breach(append(opts.Strays.take(), c.greetingFindings()...)); err != nil {
			c.Close()
			return nil, err
		}
	}
	return c, nil
}

// Close ends the connection, and stops the server if mcpq started it.
func (c *Client) Close() { c.Conn.Close() }

func (c *Client) handler(answerer *ask.Answerer) mcpconn.Handler {
	return mcpconn.Handler{Notify: c.show, Answer: answerer.Answer, TaskStatus: func(task rawjson.Value) {
		c.opts.Streams.Status(fmt.Sprintf("task %s: %s", task.Get("status").Text(), task.Get("statusMessage").Text()))
	}}
}

func (c *Client) show(m *jsonrpc.Message) {
	params := m.Params
	switch {
	case m.Method == mcp.Progress:
		c.opts.Streams.Progress(params.Get("progress").Float(), params.Get("total").Float(), params.Get("message").Text())
	case m.Method == mcp.Log && c.opts.Verbose:
		source := strings.TrimSpace(params.Get("level").Text() + " " + params.Get("logger").Text())
		c.opts.Streams.Say(fmt.Sprintf("[%s] %s", source, params.Get("data").Display()))
	}
}

// WithTimeout returns a context that ends after the request timeout configured for the server, if there is one.
func (c *Client) WithTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, c.Timeout, fault.Timeout.Errorf("timed out after %s; allow more with --timeout", units.FormatDuration(c.Timeout)))
}

// Request makes one request, and answers the questions that come with it.
func (c *Client) Request(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error) {
	c.opts.Answers.LetRootsSettle(ctx)
	return c.answering(method, params, func(h mcpconn.Handler) (rawjson.Value, error) {
		result, err := c.Conn.Call(ctx, method, params, h)
		if c.opts.OnCall != nil && !mcp.IsRepeatable(method) && fault.MayHaveRun(err) {
			c.opts.OnCall()
		}
		return result, err
	})
}

// Get is like Request, but fails unless the result is an object of the type "complete".
func (c *Client) Get(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error) {
	return complete(c.Request(ctx, method, params))
}

// Send is like Request, but accepts any method, including initialize and notifications. A notification has no result.
func (c *Client) Send(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error) {
	switch server := c.Conn.Server(); {
	case strings.HasPrefix(method, "notifications/"):
		return nil, c.Conn.Send(ctx, jsonrpc.NewNotification(method, params))
	case method == mcp.Initialize && !server.Modern(): // initialize may be sent only once, and Connect has sent it.
		return server.Greeting.Result, nil
	default:
		return c.RequestAny(ctx, method, params)
	}
}

func complete(result rawjson.Value, err error) (rawjson.Value, error) {
	switch kind := result.Get(mcp.ResultType); {
	case err != nil:
		return nil, err
	case result.Kind() != rawjson.Object:
		return nil, fault.Protocol.Errorf("the server's result is %s, not an object", result.Kind())
	case kind.Present() && !kind.Is(mcp.ResultComplete):
		return nil, fault.Protocol.Errorf(`the server's result is of the unknown type %s; see it with "mcpq request"`, kind)
	default:
		return result, nil
	}
}

// answering runs a request with a handler for the server's questions. It fails if a question went unanswered, even if the
// server returned a result.
func (c *Client) answering(method string, params rawjson.Value, request func(mcpconn.Handler) (rawjson.Value, error)) (rawjson.Value, error) {
	return c.answeringWith(c.opts.Answers.NewAnswerer(), method, params, request)
}

func (c *Client) answeringWith(answerer *ask.Answerer, method string, params rawjson.Value, request func(mcpconn.Handler) (rawjson.Value, error)) (rawjson.Value, error) {
	silence := c.watchSilence(method, params)
	result, err := request(silence.resetOnActivity(c.handler(answerer)))
	silence.stop()
	unanswered := cmp.Or(answerer.TakeFailure(), c.general.TakeFailure())
	if fault.KindOf(unanswered) == fault.Usage { // The call has already started, so an invalid answer is not a usage error.
		unanswered = fault.Input.Wrap(unanswered)
	}
	return result, cmp.Or(unanswered, c.explain(err))
}

// explain converts some JSON-RPC errors into more specific ones: a failure of mcpq's own relay, or a need for input, with advice.
func (c *Client) explain(err error) error {
	rpc, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok {
		return err
	}
	needs := rpc.Data.Get("requiredCapabilities")
	switch relayed := rpc.Relayed(); {
	case relayed != nil && c.IsRelayed():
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
