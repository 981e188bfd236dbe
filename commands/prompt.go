package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

func (a *app) promptCommand() *cli.Command {
	var o invokeOptions
	return &cli.Command{
		Usage: "get a prompt", ArgsUsage: "SERVER PROMPT [ARG...]",
		UsageText:   `mcpq prompt demo review code@main.go focus=clarity`,
		Description: "Prints the text of the prompt's messages, with their roles when there are several.",
		Flags:       a.invokeFlags(&o),
		Action:      action(&o, a.prompt),
	}
}

func (a *app) prompt(ctx context.Context, o *invokeOptions, words []string) error {
	return a.invoke(ctx, o, words, func(ctx context.Context, in *invocation) error {
		prompt, err := in.lookUp(ctx, mcp.Prompts())
		if err != nil {
			return err
		}
		params, err := in.namedParams(promptSchema(prompt))
		if err != nil {
			return err
		}
		return in.send(ctx, mcp.GetPrompt, params, in.printer.Prompt)
	})
}

// promptSchema says of a prompt's arguments what a tool's schema would.
func promptSchema(prompt rawjson.Value) rawjson.Value {
	properties := rawjson.NewObject()
	var required []string
	for argument := range prompt.Get("arguments").Elements() {
		name := argument.Get("name").Text()
		properties = properties.With(name, rawjson.NewObject().WithText("type", "string").With("description", argument.Get("description")))
		if argument.Get("required").True() {
			required = append(required, name)
		}
	}
	return objectSchema(properties, required)
}
