package commands

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/store/config"
	"mcpq/internal/wire/rawjson"
)

type trustOptions struct{ revoke, dryRun bool }

func (a *app) configCommand() *cli.Command {
	var add, remove connectOptions
	var trust trustOptions
	return &cli.Command{
		Usage: "name servers, and trust a project's", ArgsUsage: "add|remove|trust",
		UsageText: `mcpq config add docs https://example.com/mcp
mcpq config trust`,
		Subcommands: []*cli.Command{{
			Name: "add", Usage: "give a server a name", ArgsUsage: "NAME SERVER",
			UsageText: `mcpq config add docs https://example.com/mcp -H 'Authorization: Bearer ${DOCS_TOKEN}'
mcpq config add memory -- npx -y @modelcontextprotocol/server-memory`,
			Description: "Keeps the flags that say how to reach the server, and as whom. Variables are stored as written, and expanded at each use.",
			Flags:       a.connectFlags(&add), Action: action(&add, a.addServer),
		}, {
			Name: "remove", Usage: "forget a name", ArgsUsage: "SERVER", UsageText: "mcpq config remove docs",
			Description: "Edits mcpq's own file. The files of other programs are never written.",
			Flags:       group("Config", configFlag(&remove.configFile)), Action: action(&remove, a.removeServer),
		}, {
			Name: "trust", Usage: "allow the servers of the current project", UsageText: "mcpq config trust --dry-run\nmcpq config trust",
			Description: "A project's config files can run commands, so they are used only after this has shown their servers. " +
				"A change to the servers must be trusted again.",
			Flags: group("Config",
				toggle(&trust.dryRun, "dry-run", "only show the servers"),
				toggle(&trust.revoke, "revoke", "take the trust back"),
			),
			Action: action(&trust, a.trust),
		}},
	}
}

func (a *app) addServer(ctx context.Context, o *connectOptions, words []string) error {
	if len(words) == 0 || !isName(words[0]) {
		return a.line.usageErrorf("NAME is missing, or would be taken for a URL, a session or a script")
	}
	word, _, err := a.splitServer(words[1:], 0, 0)
	if err != nil {
		return err
	}
	entry, err := a.newEntry(o, word)
	if err != nil {
		return err
	}
	path, err := a.finder(o.configFile).Add(ctx, words[0], entry)
	if err == nil {
		a.streams.Notef("added %s to %s", words[0], path)
	}
	return err
}

func (a *app) newEntry(o *connectOptions, word string) (config.Server, error) {
	entry, err := o.withHeaders(func(value string) (string, error) { return value, nil })
	switch {
	case err != nil:
		return entry, err
	case word == "":
		entry.Command = a.line.tail
	case isURL(word):
		entry.URL = word
	default:
		entry.Alias = word
		_, err = a.lookUp(o.configFile, word, nil)
	}
	if err == nil {
		err = fault.Usage.Wrap((&server{Server: entry}).check())
	}
	if login := rawjson.Of(o.login); login.Names() != nil {
		entry.OAuth = login
	}
	return anchored(entry), err
}

func (a *app) removeServer(ctx context.Context, o *connectOptions, words []string) error {
	if err := a.expect(words, 1, 1); err != nil {
		return err
	}
	path, err := a.finder(o.configFile).Remove(ctx, words[0])
	if err == nil {
		a.streams.Notef("removed %s from %s", words[0], path)
	}
	return err
}

func (a *app) trust(_ context.Context, o *trustOptions, words []string) error {
	if err := a.expect(words, 0, 0); err != nil {
		return err
	}
	files := a.finder("").ProjectFiles()
	if len(files) == 0 {
		return fault.Usage.Errorf("this project has no config file with servers, such as .mcp.json")
	}
	for _, file := range files {
		err := a.print(fmt.Sprintf("%s\n%s\n", file.Path, file.Servers().Indented()))
		switch {
		case err != nil || o.dryRun:
		case o.revoke:
			err = file.Distrust()
		default:
			if err = file.Trust(); err == nil {
				a.streams.Notef("trusted %s; take that back with --revoke", file.Path)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
