package commands

import (
	"context"

	"mcpq/internal/client"

	"github.com/urfave/cli/v2"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// A taskAction implements one subcommand of task. Its params hold the task's ID.
type taskAction func(ctx context.Context, c *client.Client, printer *output.Printer, params rawjson.Value) error

func taskCommand(e *env) *cli.Command {
	var o clientOptions
	flags := append(o.flags(e), o.output.limitFlags()...)
	subcommand := func(name, usage, description string, do taskAction) *cli.Command {
		return &cli.Command{
			Name: name, Usage: usage, ArgsUsage: "SERVER ID", Description: description,
			UsageText: "mcpq task " + name + ` @jobs "$id"`, Flags: flags,
			Action: action(e, &o, func(ctx context.Context, e *env, o *clientOptions, words []string) error {
				return runTask(ctx, e, o, words, do)
			}),
		}
	}
	return &cli.Command{
		Usage: "get, wait for or cancel a background task", ArgsUsage: "get|wait|cancel SERVER ID",
		UsageText: `id=$(mcpq call @jobs build target=all --detach)
mcpq task wait @jobs "$id"`,
		Subcommands: []*cli.Command{
			subcommand("get", "print a task's state", "Prints the task as JSON, as the server sent it.", getTask),
			subcommand("wait", "wait for a task's result", "Waits for the task to finish, and prints its result as \"mcpq call\" does. If the wait is interrupted or times out, the task keeps running.", waitForTask),
			subcommand("cancel", "cancel a task", "Asks the server to stop the task.", cancelTask),
		},
	}
}

func runTask(ctx context.Context, e *env, o *clientOptions, words []string, do taskAction) error {
	ref, rest, err := e.line.splitServer(words, 1, 1)
	if err != nil {
		return err
	}
	printer, err := o.output.printer(e)
	if err != nil {
		return err
	}
	return o.withClient(ctx, e, ref, func(c *client.Client) error {
		ctx, cancel := c.WithTimeout(ctx)
		defer cancel()
		return do(ctx, c, printer, mcp.TaskParams(rest[0]))
	})
}

func getTask(ctx context.Context, c *client.Client, printer *output.Printer, params rawjson.Value) error {
	task, err := c.Request(ctx, mcp.GetTask, params)
	if err != nil {
		return err
	}
	return printer.Value(ctx, task)
}

func waitForTask(ctx context.Context, c *client.Client, printer *output.Printer, params rawjson.Value) error {
	task, err := c.Request(ctx, mcp.GetTask, params)
	if err != nil {
		return err
	}
	result, err := c.AwaitDetachedTask(ctx, task)
	if err != nil {
		return err
	}
	return printer.ToolResult(ctx, result)
}

func cancelTask(ctx context.Context, c *client.Client, printer *output.Printer, params rawjson.Value) error {
	result, err := c.Request(ctx, mcp.CancelTask, params)
	if err != nil || !printer.Structured() {
		return err
	}
	return printer.Value(ctx, result)
}
