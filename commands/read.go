package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"mcpq/internal/wire/mcp"
)

func readCommand(e *env) *cli.Command {
	var o invokeOptions
	return &cli.Command{
		Usage: "read a resource", ArgsUsage: "SERVER URI [ARG...]",
		UsageText: `mcpq read demo demo://about
mcpq read demo 'demo://greeting/{name}' name=Ada`,
		Description: "Prints the resource's exact bytes. Binary contents are decoded, and no newline is added. " +
			"If URI is a template, the ARGs give the values of its variables.",
		Flags:  o.flags(e),
		Action: action(e, &o, runRead),
	}
}

func runRead(ctx context.Context, e *env, o *invokeOptions, words []string) error {
	return o.invoke(ctx, e, words, func(ctx context.Context, in *invocation) error {
		params, err := in.arguments.ReadParams(in.name)
		if err != nil {
			return err
		}
		return in.get(ctx, mcp.ReadResource, params, in.printer.Resource)
	})
}
