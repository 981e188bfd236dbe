package commands

import (
	"context"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/outfile"
	"mcpq/man"
)

func helpCommand(e *env) *cli.Command {
	return &cli.Command{
		Usage: "show help for a command or a topic", ArgsUsage: "[COMMAND]",
		Description: "Besides the commands, there are two topics. \"connection\" lists the flags for connecting to a server, " +
			"and \"agents\" is a one-page guide for coding agents.",
		UsageText: "mcpq help call\nmcpq help connection\nmcpq help agents",
		Action:    action(e, new(noOptions), runHelp),
	}
}

func runHelp(_ context.Context, e *env, _ *noOptions, words []string) error {
	if len(words) == 1 && words[0] == "agents" {
		return e.print(man.Agents())
	}
	root := rootCommand(e, nil)
	if len(words) == 1 && words[0] == "connection" {
		return e.print(man.FlagHelp(root.Command("call"), man.ConnectionFlags))
	}
	line, err := scan(root, words)
	if err != nil {
		return err
	}
	return e.print(man.Help(line.path))
}

func manCommand(e *env) *cli.Command {
	return &cli.Command{
		Usage: "write the man pages", ArgsUsage: "[DIR]",
		UsageText:   "mcpq man | man -l -\nmcpq man pages/",
		Description: "Writes all the man pages to DIR. Without DIR, prints the main page to stdout.",
		Action:      action(e, new(noOptions), runMan),
	}
}

func runMan(_ context.Context, e *env, _ *noOptions, words []string) error {
	if err := e.line.expect(words, 0, 1); err != nil {
		return err
	}
	pages := man.Pages(rootCommand(e, nil), Version)
	if len(words) == 0 {
		return e.print(pages[0].Text)
	}
	err := os.MkdirAll(words[0], 0o777)
	for _, page := range pages {
		if err == nil {
			err = outfile.Write(filepath.Join(words[0], page.File), 0o666, []byte(page.Text))
		}
	}
	return fault.Output.Wrap(err)
}
