package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/setup"
	"mcpq/internal/store/config"
	"mcpq/internal/system/home"
	"mcpq/internal/system/outfile"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

type trustOptions struct{ revoke, dryRun bool }

func configCommand(e *env) *cli.Command {
	var plain connectOptions
	var asJSON bool
	var trust trustOptions
	return &cli.Command{
		Usage: "manage saved servers, and install them in hosts", ArgsUsage: "add|show|edit|path|remove|trust|install|uninstall",
		UsageText: `mcpq config add docs https://example.com/mcp
mcpq config install claude-desktop group:all --on-demand
mcpq config trust`,
		Subcommands: []*cli.Command{addCommand(e), {
			Name: "show", Usage: "print an entry and the file that it is in", ArgsUsage: "SERVER", UsageText: "mcpq config show docs",
			Description: "Credentials are redacted. Variables are shown as written, not expanded.",
			Flags:       append(group("Config", configFlag(&plain.configFile)), jsonFlag(&asJSON)),
			Action: action(e, &plain, func(ctx context.Context, e *env, o *connectOptions, words []string) error {
				return showEntry(ctx, e, o, asJSON, words)
			}),
		}, {
			Name: "edit", Usage: "open mcpq's own config file in $EDITOR", UsageText: "mcpq config edit",
			Description: "The file is changed only if what you save is valid.",
			Flags:       group("Config", configFlag(&plain.configFile)), Action: action(e, &plain, editConfig),
		}, {
			Name: "path", Usage: "print the path of mcpq's own config file", UsageText: "mcpq config path",
			Flags: group("Config", configFlag(&plain.configFile)), Action: action(e, &plain, printConfigPath),
		}, {
			Name: "remove", Usage: "remove a saved server", ArgsUsage: "SERVER", UsageText: "mcpq config remove docs",
			Description: "Removes the entry from mcpq's own config file. Other programs' config files are never changed. " +
				`Also deletes any secrets and bundle that "mcpq config add" stored for the entry.`,
			Flags: group("Config", configFlag(&plain.configFile)), Action: action(e, &plain, removeServer),
		}, {
			Name: "trust", Usage: "trust the current project's servers", UsageText: "mcpq config trust --dry-run\nmcpq config trust",
			Description: "A project's config files can run commands, so mcpq does not use them until you trust them. " +
				"This command prints their servers and marks them as trusted. If the servers change, you must run it again.",
			Flags: group("Config",
				toggle(&trust.dryRun, "dry-run", "print the servers without trusting them"),
				toggle(&trust.revoke, "revoke", "stop trusting the project's config files"),
			),
			Action: action(e, &trust, runTrust),
		}, installCommand(e), uninstallCommand(e)},
	}
}

func (o *connectOptions) editor(e *env) setup.Editor {
	return setup.Editor{Finder: o.resolver(e).Finder(), Vault: e.vault}
}

func removeServer(ctx context.Context, e *env, o *connectOptions, words []string) error {
	if err := e.line.expect(words, 1, 1); err != nil {
		return err
	}
	path, err := o.editor(e).Remove(ctx, words[0])
	if err == nil {
		e.streams.Notef("removed %s from %s", words[0], path)
	}
	return err
}

func runTrust(_ context.Context, e *env, o *trustOptions, words []string) error {
	if err := e.line.expect(words, 0, 0); err != nil {
		return err
	}
	files := config.Finder{Warn: e.streams.Warn}.ProjectFiles()
	if len(files) == 0 {
		return fault.Usage.Errorf("this project has no config file with servers, such as .mcp.json")
	}
	for _, file := range files {
		err := e.print(fmt.Sprintf("%s\n%s\n", file.Path, file.Shown().Indented()))
		switch {
		case err != nil || o.dryRun:
		case o.revoke:
			err = file.Distrust()
		default:
			if err = file.Trust(); err == nil {
				e.streams.Notef("trusted %s; take that back with --revoke", file.Path)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func showEntry(ctx context.Context, e *env, o *connectOptions, asJSON bool, words []string) error {
	if err := e.line.expect(words, 1, 1); err != nil {
		return err
	}
	all, err := o.resolver(e).Finder().All()
	if err != nil {
		return err
	}
	var names []string
	var found *config.Entry
	for i, entry := range all {
		if names = append(names, entry.Name); entry.Name == words[0] && (found == nil || entry.Usable()) {
			found = &all[i]
		}
	}
	if found == nil {
		return fault.Usage.Errorf("there is no entry %q%s", words[0], cmp.Or(suggest.Hint(words[0], names), `; see "mcpq list"`))
	}
	if !asJSON {
		return e.print(fmt.Sprintf("%s\n%s\n", found.Path, found.Masked().Indented()))
	}
	printer := &output.Printer{Streams: e.streams, JSON: true}
	return printer.Value(ctx, rawjson.NewObject().WithText("name", found.Name).WithText("file", found.Path).With("entry", found.Masked().Compact()))
}

func editConfig(ctx context.Context, e *env, o *connectOptions, words []string) error {
	if err := e.line.expect(words, 0, 0); err != nil {
		return err
	}
	finder, unsaved := o.resolver(e).Finder(), ""
	var edited []byte
	isChanged, err := finder.EditText(ctx, func(text []byte, check func([]byte) error) (_ []byte, err error) {
		edited, unsaved, err = e.terminal.EditText(ctx, text, check)
		return edited, err
	})
	if err != nil && edited != nil { // The edit is valid, but the config file could not be replaced.
		unsaved = finder.OwnFile() + ".unsaved"
		err = errors.Join(err, outfile.Write(unsaved, 0o600, edited))
	}
	if unsaved != "" {
		return fault.Usage.Errorf("%w\nthe file is as it was, and your edit is in %s", err, unsaved)
	}
	if isChanged {
		e.streams.Notef("saved %s", finder.OwnFile())
	}
	return err
}

func printConfigPath(_ context.Context, e *env, o *connectOptions, words []string) error {
	if err := e.line.expect(words, 0, 0); err != nil {
		return err
	}
	if _, err := home.Config(); err != nil && o.configFile == "" {
		return err
	}
	return e.print(o.resolver(e).Finder().OwnFile() + "\n")
}
