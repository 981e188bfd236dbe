package client

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"mcpq/internal/ask"
	"mcpq/internal/base/fault"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// A ToolCall is a call that is ready to be made.
type ToolCall struct {
	// Tool is the definition, which is nil if the call is made without one.
	Tool   rawjson.Value
	Params rawjson.Value
}

// PrepareCall converts and validates a call's arguments. It uses a cached definition only if the arguments are valid under it. It never uses the
// cache if retries are on, because retrying depends on the tool's current annotations.
func (c *Client) PrepareCall(ctx context.Context, name string, arguments *Arguments) (call ToolCall, err error) {
	if !c.Retries() {
		call.Tool = c.cachedTool(name)
	}
	if call.Tool != nil {
		c.Conn.LearnTool(call.Tool)
		call.Params, err = c.namedParams(name, arguments, call.Tool.Get("inputSchema"))
	}
	if call.Tool == nil || err != nil {
		if call.Tool, err = c.lookUp(ctx, mcp.Tools(), name, arguments); err == nil {
			call.Params, err = c.namedParams(name, arguments, call.Tool.Get("inputSchema"))
		}
	}
	return call, err
}

// PickTool returns the live definition of the tool that pick finds for a word, which need not be its exact name.
func (c *Client) PickTool(ctx context.Context, word string, pick func(tools []rawjson.Value) (rawjson.Value, error)) (tool rawjson.Value, err error) {
	if c.ReachesGroup() { // An exact name starts only its own member.
		if tool, err = c.lookUp(ctx, mcp.Tools(), word, new(Arguments)); fault.KindOf(err) != fault.Usage {
			return tool, err
		}
	}
	var tools []rawjson.Value
	err = c.opts.Retry.do(ctx, c.opts.Streams, true, func() (err error) {
		defer c.watchSilence(mcp.Tools().Method, nil).stop()
		tools, err = c.List(ctx, mcp.Tools())
		return err
	})
	if err != nil {
		return nil, err
	}
	if tool, err = pick(tools); err != nil {
		return nil, cmp.Or(c.PinRefusal(mcp.Tools(), word), c.PinRefusal(mcp.Tools(), strings.ReplaceAll(word, "-", "_")), err)
	}
	if c.ReachesGroup() { // A group's full list may be cached, so look up the single tool.
		return c.lookUp(ctx, mcp.Tools(), tool.Get("name").Text(), new(Arguments))
	}
	return tool, nil
}

// PrepareCallOf is like PrepareCall, for a caller that already has the tool's definition.
func (c *Client) PrepareCallOf(tool rawjson.Value, arguments *Arguments) (ToolCall, error) {
	params, err := c.namedParams(tool.Get("name").Text(), arguments, tool.Get("inputSchema"))
	return ToolCall{tool, params}, err
}

// WithProgress adds a progress token to a call, unless the user has supplied one.
func (c *Client) WithProgress(call ToolCall) ToolCall {
	call.Params = call.Params.With(mcp.Meta, call.Params.Get(mcp.Meta).WithDefault(mcp.MetaProgressToken, c.Conn.NewID()))
	return call
}

// CallTool calls a tool and returns its final result. If the server starts a task, CallTool waits for it.
func (c *Client) CallTool(ctx context.Context, call ToolCall) (rawjson.Value, error) {
	c.warnIfSwitchedOff(call)
	if c.hasLegacyTasks() && mcp.TaskSupport(call.Tool) == mcp.TaskRequired {
		call.Params = call.Params.With("task", rawjson.NewObject())
	}
	result, err := c.Request(ctx, mcp.CallTool, call.Params)
	task := mcp.CreatedTask(result)
	if task != nil && err == nil {
		result, err = c.AwaitTask(ctx, task)
		if ctx.Err() != nil || fault.KindOf(err) == fault.Input {
			c.Conn.CancelTask(ctx, task.Get("taskId").Text())
		}
	}
	if result, err = complete(result, err); err == nil && c.opts.Strict {
		if err := c.validateOutput(call.Tool, result, task != nil); err != nil {
			return nil, err
		}
	}
	return result, err
}

// Detach asks the server to run a call as a task, and returns its immediate answer. That may be an ordinary result instead of a task.
func (c *Client) Detach(ctx context.Context, call ToolCall) (rawjson.Value, error) {
	c.warnIfSwitchedOff(call)
	switch server := c.Conn.Server(); {
	case server.Transient:
		return nil, fault.Usage.Errorf(`--detach: the task would end with this command; keep the server with "mcpq session start", and call @NAME`)
	case c.hasLegacyTasks() && mcp.AllowsTask(mcp.TaskSupport(call.Tool)):
		call.Params = call.Params.With("task", rawjson.NewObject())
	case !server.Modern() || !mcp.HasTasks(server.Capabilities):
		return nil, fault.Usage.Errorf("--detach: the server does not run %q as a task", call.Params.Get("name").Text())
	}
	return c.Request(ctx, mcp.CallTool, call.Params)
}

// AwaitTask waits for a task and returns its result. If ctx ends, the task keeps running.
func (c *Client) AwaitTask(ctx context.Context, task rawjson.Value) (rawjson.Value, error) {
	return c.awaitTask(ctx, task, c.opts.Answers.NewAnswerer())
}

func (c *Client) awaitTask(ctx context.Context, task rawjson.Value, answerer *ask.Answerer) (rawjson.Value, error) {
	return c.answeringWith(answerer, "the task", task, func(h mcpconn.Handler) (rawjson.Value, error) { return c.Conn.AwaitTask(ctx, task, h) })
}

// AwaitDetachedTask is like AwaitTask, for a task that outlives this command. A question that has no answer stays open if the
// server's era allows that.
func (c *Client) AwaitDetachedTask(ctx context.Context, task rawjson.Value) (rawjson.Value, error) {
	answerer := c.opts.Answers.NewAnswerer()
	answerer.LeavesOpen = true
	result, err := c.awaitTask(ctx, task, answerer)
	switch {
	case fault.KindOf(err) != fault.Input:
	case c.Conn.Server().Modern() && c.ReachesGroup():
		err = fmt.Errorf("%w\nif the member is a legacy server, it asks only once; start the task again before you answer it", err)
	case !c.Conn.Server().Modern():
		err = fmt.Errorf("%w\nthis server asks only once, so the question has been cancelled; start the task again before you answer it", err)
	}
	return result, err
}

func (c *Client) warnIfSwitchedOff(call ToolCall) {
	if c.HostRules == nil {
		return
	}
	name := call.Params.Get("name").Text()
	if _, warned := c.warnedOf.LoadOrStore(name, nil); !warned && c.IsSwitchedOff(name) {
		c.opts.Streams.Warn(fmt.Sprintf("the tool %q is switched off in the entry of %s", name, c.Plan))
	}
}

func (c *Client) hasLegacyTasks() bool {
	server := c.Conn.Server()
	return !server.Modern() && mcp.HasLegacyTasks(server.Capabilities)
}
