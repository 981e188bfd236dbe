package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

type callOptions struct {
	invokeOptions
	detach bool
}

func (a *app) callCommand() *cli.Command {
	var o callOptions
	return &cli.Command{
		Usage: "call a tool", ArgsUsage: "SERVER TOOL [ARG...]",
		UsageText: `mcpq call demo echo message=hello
mcpq call demo stats text@README.md -q data.words
mcpq call demo image color=red -o red.png
mcpq call demo image --help
mcpq call echo message=hi -- npx -y @modelcontextprotocol/server-everything`,
		Description: "Prints the result's text. With --help after TOOL, describes that tool. " + argumentForms,
		Flags: append(group("Arguments", toggle(&o.detach, "detach", "start a task, and print its id for mcpq task")),
			a.invokeFlags(&o.invokeOptions)...),
		Action: action(&o, a.call),
	}
}

func (a *app) call(ctx context.Context, o *callOptions, words []string) error {
	return a.invoke(ctx, &o.invokeOptions, words, func(ctx context.Context, in *invocation) error {
		if a.line.has("help") {
			return a.describeTool(ctx, in)
		}
		tool, params, err := in.toolParams(ctx)
		switch {
		case err != nil:
			return err
		case o.arguments.dryRun:
			return in.printer.Value(ctx, params)
		case o.detach:
			return in.detach(ctx, tool, params)
		}
		result, err := in.callTool(ctx, tool, withProgress(params, in.conn.NewID()))
		if err != nil {
			return err
		}
		return in.printer.ToolResult(ctx, result)
	})
}

// toolParams goes by a cached definition only if the arguments suit it.
func (in *invocation) toolParams(ctx context.Context) (tool, params rawjson.Value, err error) {
	if tool = in.cachedTool(in.name); tool != nil {
		in.conn.LearnTool(tool)
		params, err = in.namedParams(tool.Get("inputSchema"))
	}
	if tool == nil || err != nil {
		if tool, err = in.lookUp(ctx, mcp.Tools()); err == nil {
			params, err = in.namedParams(tool.Get("inputSchema"))
		}
	}
	return tool, in.arguments.withMeta(params), err
}

// callTool returns a tool's final result, also if it comes by way of a task.
func (c *client) callTool(ctx context.Context, tool, params rawjson.Value) (rawjson.Value, error) {
	if c.hasLegacyTasks() && mcp.TaskSupport(tool) == mcp.TaskRequired {
		params = params.With("task", rawjson.NewObject())
	}
	result, err := c.request(ctx, mcp.CallTool, params)
	if task := mcp.CreatedTask(result); task != nil && err == nil {
		result, err = c.awaitTask(ctx, task)
		if ctx.Err() != nil || fault.KindOf(err) == fault.Input {
			c.conn.CancelTask(ctx, task.Get("taskId").Text())
		}
	}
	if err != nil {
		return nil, err
	}
	return result, checkComplete(result)
}

func (c *client) awaitTask(ctx context.Context, task rawjson.Value) (rawjson.Value, error) {
	return c.answering(func(h mcpconn.Handler) (rawjson.Value, error) { return c.conn.AwaitTask(ctx, task, h) })
}

func (c *client) hasLegacyTasks() bool {
	server := c.conn.Server()
	return !server.Modern() && mcp.HasLegacyTasks(server.Capabilities)
}

func (in *invocation) detach(ctx context.Context, tool, params rawjson.Value) error {
	server, support := in.conn.Server(), mcp.TaskSupport(tool)
	switch {
	case server.Transient && !in.isSession():
		return fault.Usage.Errorf(`--detach: the task would end with this command; keep the server with "mcpq session start", and call @NAME`)
	case in.hasLegacyTasks() && mcp.AllowsTask(support):
		params = params.With("task", rawjson.NewObject())
	case !server.Modern() || !mcp.HasTasks(server.Capabilities):
		return fault.Usage.Errorf("--detach: the server does not run %q as a task", in.name)
	}
	result, err := in.request(ctx, mcp.CallTool, params)
	switch task := mcp.CreatedTask(result); {
	case err != nil:
		return err
	case task == nil:
		in.streams.Warn("the server made no task, and answered at once; this is its result")
		return in.printer.ToolResult(ctx, result)
	case in.printer.Structured():
		return in.printer.Value(ctx, result)
	default:
		return in.printer.Text(task.Get("taskId").Text() + "\n")
	}
}
