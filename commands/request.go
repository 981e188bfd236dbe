package commands

import (
	"context"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

func (a *app) requestCommand() *cli.Command {
	var o invokeOptions
	return &cli.Command{
		Usage: "send any JSON-RPC method", ArgsUsage: "SERVER METHOD [ARG...]",
		UsageText: `mcpq request demo server/discover -q .capabilities
mcpq request demo tools/call name=add arguments:='{"a":1,"b":2}'`,
		Description: "Prints the result as JSON. The ARGs make up the params. There is no schema, so k=v is always a string. " +
			"A method that begins with notifications/ is sent as a notification.",
		Flags:  a.invokeFlags(&o),
		Action: action(&o, a.request),
	}
}

func (a *app) request(ctx context.Context, o *invokeOptions, words []string) error {
	return a.invoke(ctx, o, words, func(ctx context.Context, in *invocation) error {
		params, _, err := in.arguments.build(schema.New(nil))
		switch params = in.arguments.withMeta(params); {
		case err != nil:
			return err
		case o.arguments.dryRun:
			return in.printer.Value(ctx, params)
		case strings.HasPrefix(in.name, "notifications/"):
			return in.conn.Send(ctx, jsonrpc.NewNotification(in.name, params))
		case in.name == mcp.Initialize && !in.conn.Server().Modern(): // which may be sent only once, and was
			return in.printer.Value(ctx, in.conn.Server().Greeting.Result)
		}
		result, err := in.request(ctx, in.name, params)
		if err != nil {
			return err
		}
		if in.printer.JSON = in.printer.JSON || in.printer.Filter == nil; in.name == mcp.CallTool {
			return in.printer.ToolResult(ctx, result)
		}
		return in.printer.Value(ctx, result)
	})
}
