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
		UsageText:   `mcpq prompt demo review code@main.go focus=clarity`,
		Description: "Prints the text of the prompt's messages, with their roles when there are several. With --help after PROMPT, describes that prompt.",
		Flags:       o.flags(e),
		Action:      action(e, &o, runPrompt),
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
