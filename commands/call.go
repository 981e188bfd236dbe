package commands

import (
	"context"

	"mcpq/internal/client"

	"github.com/urfave/cli/v2"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

type callOptions struct {
	invokeOptions
	detach, interactive, edit bool
}

func callCommand(e *env) *cli.Command {
	var o callOptions
	return &cli.Command{
		Usage: "call a tool", ArgsUsage: "SERVER TOOL [ARG...]",
		UsageText: `mcpq call demo echo message=hello
mcpq call demo stats text@README.md -q data.words
mcpq call demo image color=red -o red.png
mcpq call demo image --help
mcpq call -i
mcpq call echo message=hi -- npx -y @modelcontextprotocol/server-everything`,
		Description: "Prints the result's text. With --help after TOOL, describes that tool. " + argumentForms,
		Flags: append(group("Arguments",
			toggle(&o.interactive, "interactive,i", "pick the server and the tool if they are left out, and ask for the arguments"),
			toggle(&o.edit, "edit", "open the arguments in $EDITOR"),
			toggle(&o.detach, "detach", "start a task, and print its id for mcpq task"),
		), o.flags(e)...),
		Action: action(e, &o, runCall),
	}
}

func runCall(ctx context.Context, e *env, o *callOptions, words []string) (err error) {
	isHelp := e.line.has("help")
	if o.interactive && !isHelp {
		if words, err = o.withPlaceholders(ctx, e, words); err != nil {
			return err
		}
	}
	return o.withInvocation(ctx, e, words, func(ctx context.Context, in *invocation) error {
		if (o.interactive || o.edit) && !isHelp {
			if err := o.fillIn(ctx, e, in); err != nil {
				return err
			}
		}
		ctx, cancel := in.WithTimeout(ctx)
		defer cancel()
		if isHelp {
			return in.describe(ctx, mcp.Tools())
		}
		return o.call(ctx, in)
	})
}

func (o *callOptions) call(ctx context.Context, in *invocation) error {
	call, err := in.PrepareCall(ctx, in.name, in.arguments)
	switch {
	case err != nil:
		return err
	case in.dryRun:
		return in.show(ctx, call.Params, in.printer.Value)
	case o.detach:
		return detach(ctx, in, call)
	}
	result, err := in.CallTool(ctx, in.WithProgress(call))
	if err != nil {
		return err
	}
	return in.show(ctx, result, in.printer.ToolResult)
}

func detach(ctx context.Context, in *invocation, call client.ToolCall) error {
	result, err := in.Detach(ctx, call)
	if err != nil {
		return err
	}
	return in.show(ctx, result, func(ctx context.Context, result rawjson.Value) error {
		switch task := mcp.CreatedTask(result); {
		case task == nil:
			in.printer.Warn("the server made no task, and answered at once; this is its result")
			return in.printer.ToolResult(ctx, result)
		case in.printer.Structured():
			return in.printer.Value(ctx, result)
		default:
			return in.printer.Text(task.Get("taskId").Text() + "\n")
		}
	})
}
