package commands

import (
	"context"
	"slices"

	"mcpq/internal/client"

	"github.com/urfave/cli/v2"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

type callOptions struct {
	invokeOptions
	loop                      loopOptions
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
		Description: "Calls a tool and prints the text of its result. To see a tool's description and arguments, put --help after TOOL.\n\n" + argumentForms,
		Flags: slices.Concat(group("Arguments",
			toggle(&o.interactive, "interactive,i", "prompt for the arguments, and for the server and tool if they are not given"),
			toggle(&o.edit, "edit", "edit the arguments in $EDITOR before the call"),
		), o.flags(e)),
		Action: action(e, &o, runCall),
	}
}

// flags returns the flags that call and run share.
func (o *callOptions) flags(e *env) []cli.Flag {
	o.output.scope.Arguments = rawjson.NewObject()
	o.check = func() error { return o.loop.compile(e.line, &o.output.scope) }
	detach := toggle(&o.detach, "detach", `run the call as a background task, and print its ID for use with "mcpq task"`)
	return slices.Concat(group("Arguments", detach), o.arguments.flags(), o.loop.flags(&o.retry), o.resultFlags(e))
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
	if err != nil {
		return err
	}
	return o.perform(ctx, in, call)
}

func (o *callOptions) perform(ctx context.Context, in *invocation, call client.ToolCall) error {
	o.output.scope.Arguments = call.Params.Get("arguments")
	show := func(ctx context.Context, result rawjson.Value) error {
		return in.show(ctx, result, in.printer.ToolResult)
	}
	switch {
	case in.dryRun:
		return in.show(ctx, call.Params, in.printer.Value)
	case o.detach:
		return detach(ctx, in, call)
	case o.loop.Next != nil:
		o.loop.PathForRest = in.printer.PathForRest()
		return in.printer.Pages(ctx, in.Pages(ctx, call, o.loop.Loop), show)
	}
	result, err := in.Result(ctx, call, o.loop.Loop)
	if err != nil && result != nil { // The call has run, but its links could not be read.
		return in.printer.Unfinished(ctx, result, err)
	}
	if err != nil {
		return err
	}
	return show(ctx, result)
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
