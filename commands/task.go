package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// A taskAction gets the params that name the task.
type taskAction func(ctx context.Context, c *client, printer *output.Printer, params rawjson.Value) error

func (a *app) taskCommand() *cli.Command {
	var o clientOptions
	flags := a.clientFlags(&o)
	subcommand := func(name, usage, description string, do taskAction) *cli.Command {
		return &cli.Command{
			Name: name, Usage: usage, ArgsUsage: "SERVER ID", Description: description,
			UsageText: "mcpq task " + name + ` @jobs "$id"`, Flags: flags,
			Action: action(&o, func(ctx context.Context, o *clientOptions, words []string) error { return a.task(ctx, o, words, do) }),
		}
	}
	return &cli.Command{
		Usage: "follow a call that runs as a task", ArgsUsage: "get|wait|cancel SERVER ID",
		UsageText: `id=$(mcpq call @jobs build target=all --detach)
mcpq task wait @jobs "$id"`,
		Subcommands: []*cli.Command{
			subcommand("get", "print a task's state", "Prints the task as JSON, as the server sent it.", getTask),
			subcommand("wait", "wait for a task's result", "Prints the result as call does. If the wait is interrupted or times out, the task runs on.", waitForTask),
			subcommand("cancel", "cancel a task", "Asks the server to stop the task.", cancelTask),
		},
	}
}

func (a *app) task(ctx context.Context, o *clientOptions, words []string, do taskAction) error {
	word, rest, err := a.splitServer(words, 1, 1)
	if err != nil {
		return err
	}
	printer, err := a.printer(&o.output)
	if err != nil {
		return err
	}
	c, err := a.connectTo(ctx, o, word, nil)
	if err != nil {
		return err
	}
	ctx, cancel := c.limited(ctx)
	defer cancel()
	return do(ctx, c, printer, mcp.TaskParams(rest[0]))
}

func getTask(ctx context.Context, c *client, printer *output.Printer, params rawjson.Value) error {
	task, err := c.request(ctx, mcp.GetTask, params)
	if err != nil {
		return err
	}
	return printer.Value(ctx, task)
}

func waitForTask(ctx context.Context, c *client, printer *output.Printer, params rawjson.Value) error {
	task, err := c.request(ctx, mcp.GetTask, params)
	if err != nil {
		return err
	}
	result, err := c.awaitTask(ctx, task)
	if err != nil {
		return err
	}
	return printer.ToolResult(ctx, result)
}

func cancelTask(ctx context.Context, c *client, printer *output.Printer, params rawjson.Value) error {
	result, err := c.request(ctx, mcp.CancelTask, params)
	if err != nil || !printer.Structured() {
		return err
	}
	return printer.Value(ctx, result)
}
