package commands

import (
	"context"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/man"
)

func (a *app) helpCommand() *cli.Command {
	return &cli.Command{
		Usage: "describe a command, or the connection flags", ArgsUsage: "[COMMAND]",
		UsageText: "mcpq help call\nmcpq help connection",
		Action:    action(new(struct{}), a.help),
	}
}

func (a *app) help(_ context.Context, _ *struct{}, words []string) error {
	root := a.root(nil)
	if len(words) == 1 && words[0] == "connection" {
		return a.print(man.FlagHelp(root.Command("call"), man.ConnectionFlags))
	}
	line, err := scan(root, words)
	if err != nil {
		return err
	}
	return a.print(man.Help(line.path))
}

func (a *app) manCommand() *cli.Command {
	return &cli.Command{
		Usage: "write the man pages", ArgsUsage: "[DIR]",
		UsageText:   "mcpq man | man -l -\nmcpq man pages/",
		Description: "Writes every page to DIR, or else the main one to stdout.",
		Action:      action(new(struct{}), a.man),
	}
}

func (a *app) man(_ context.Context, _ *struct{}, words []string) error {
	if err := a.expect(words, 0, 1); err != nil {
		return err
	}
	pages := man.Pages(a.root(nil), Version)
	if len(words) == 0 {
		return a.print(pages[0].Text)
	}
	err := os.MkdirAll(words[0], 0o777)
	for _, page := range pages {
		if err == nil {
			err = os.WriteFile(filepath.Join(words[0], page.File), []byte(page.Text), 0o666)
		}
	}
	return fault.Output.Wrap(err)
}
