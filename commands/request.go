package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

func requestCommand(e *env) *cli.Command {
	var o invokeOptions
	return &cli.Command{
		Usage: "send any JSON-RPC request", ArgsUsage: "SERVER METHOD [ARG...]",
		UsageText: `mcpq request demo server/discover -q .capabilities
mcpq request demo tools/call name=add arguments:='{"a":1,"b":2}'`,
		Description: "Sends METHOD with the ARGs as its params, and prints the result as JSON. " +
			"There is no schema, so k=v is always a string; use k:=JSON for other types. " +
			"A METHOD that begins with notifications/ is sent as a notification.",
		Flags:  o.flags(e),
		Action: action(e, &o, runRequest),
	}
}

func runRequest(ctx context.Context, e *env, o *invokeOptions, words []string) error {
	return o.invoke(ctx, e, words, func(ctx context.Context, in *invocation) error {
		params, err := in.arguments.Params()
		if err != nil {
			return err
		}
		if in.dryRun {
			return in.show(ctx, params, in.printer.Value)
		}
		result, err := in.Send(ctx, in.name, params)
		if err != nil {
			return err
		}
		if result == nil {
			return in.assertions.Check(ctx, rawjson.Value("null"))
		}
		if in.printer.JSON = in.printer.JSON || in.printer.Filter == nil; in.name == mcp.CallTool {
			return in.show(ctx, result, in.printer.ToolResult)
		}
		return in.show(ctx, result, in.printer.Result)
	})
}
