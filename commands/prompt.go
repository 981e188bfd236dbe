package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"mcpq/internal/wire/mcp"
)

func promptCommand(e *env) *cli.Command {
	var o invokeOptions
	return &cli.Command{
		Usage: "get a prompt", ArgsUsage: "SERVER PROMPT [ARG...]",
		UsageText: `mcpq prompt demo review code@main.go focus=clarity`,
		Description: "Prints the text of the prompt's messages. If there are several, each is labelled with its role. " +
			"To see a prompt's description and arguments, put --help after PROMPT.",
		Flags:  o.flags(e),
		Action: action(e, &o, runPrompt),
	}
}

func runPrompt(ctx context.Context, e *env, o *invokeOptions, words []string) error {
	return o.invoke(ctx, e, words, func(ctx context.Context, in *invocation) error {
		if e.line.has("help") {
			return in.describe(ctx, mcp.Prompts())
		}
		params, err := in.PromptParams(ctx, in.name, in.arguments)
		if err != nil {
			return err
		}
		return in.get(ctx, mcp.GetPrompt, params, in.printer.Prompt)
	})
}
