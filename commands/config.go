package commands

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/policy"
	"mcpq/internal/published"
	"mcpq/internal/setup"
	"mcpq/internal/store/config"
	"mcpq/internal/target"
)

type trustOptions struct{ revoke, dryRun bool }

type addOptions struct {
	connectOptions
	rule policy.Rule
}

func (o *addOptions) flags(e *env) []cli.Flag {
	prefix := parsedInto(&o.Prefix, "prefix", "`TEXT` begin its names with this in a group, and not with NAME; may be empty",
		func(value string) (*string, error) { return &value, nil })
	return slices.Concat(group("Entry", prefix), ruleFlags(&o.rule), o.connectFlags(e))
}

func configCommand(e *env) *cli.Command {
	var add addOptions
	var remove connectOptions
	var trust trustOptions
	return &cli.Command{
		Usage: "name servers, trust a project's, and set up a host", ArgsUsage: "add|remove|trust|install|uninstall",
		UsageText: `mcpq config add docs https://example.com/mcp
mcpq config install claude-desktop group:all --on-demand
mcpq config trust`,
		Subcommands: []*cli.Command{{
			Name: "add", Usage: "give a server a name", ArgsUsage: "NAME SERVER",
			UsageText: `mcpq config add docs https://example.com/mcp -H 'Authorization: Bearer ${DOCS_TOKEN}'
mcpq config add memory --keep 10m -- npx -y @modelcontextprotocol/server-memory
mcpq config add work group:docs,memory`,
			Description: "Keeps the flags that say how to reach the server, and as whom. Variables are stored as written, and expanded at each use. " +
				"The credentials in a --header-file go to the secret store.",
			Flags: add.flags(e), Action: action(e, &add, addServer),
		}, {
			Name: "remove", Usage: "forget a name", ArgsUsage: "SERVER", UsageText: "mcpq config remove docs",
			Description: "Edits mcpq's own file, and no other program's. It also deletes the secrets that config add stored for the entry.",
			Flags:       group("Config", configFlag(&remove.configFile)), Action: action(e, &remove, removeServer),
		}, {
			Name: "trust", Usage: "allow the servers of the current project", UsageText: "mcpq config trust --dry-run\nmcpq config trust",
			Description: "A project's config files can run commands, so they are used only after this has shown their servers. " +
				"A change to the servers must be trusted again.",
			Flags: group("Config",
				toggle(&trust.dryRun, "dry-run", "only show the servers"),
				toggle(&trust.revoke, "revoke", "take the trust back"),
			),
			Action: action(e, &trust, runTrust),
		}, installCommand(e), uninstallCommand(e)},
	}
}

func addServer(ctx context.Context, e *env, o *addOptions, words []string) error {
	if len(words) == 0 || !target.IsName(words[0]) {
		return e.line.usageErrorf("NAME is missing, or would be taken for a URL, a session or a script")
	}
	ref, _, err := e.line.splitServer(words[1:], 0, 0)
	if err != nil {
		return err
	}
	inFiles, err := o.HeadersInFiles()
	if err = cmp.Or(err, o.refuseSlips(e, words[0], ref)); err != nil {
		return err
	}
	o.Rules, o.Headers, o.HeaderFiles = o.rule.AsRules(), slices.Concat(inFiles, o.Headers), nil // A pipe can be read only once.
	entry, err := o.resolver(e).Entry(ref)
	if err != nil {
		return err
	}
	draft := setup.Draft{Name: words[0], Server: entry}
	draft.HideHeaders(inFiles)
	path, err := o.editor(e).Add(ctx, draft)
	if err != nil {
		return err
	}
	e.streams.Notef("added %s to %s", draft.Name, path)
	for _, s := range draft.Secrets {
		e.streams.Notef("stored its credential as the secret %s", s.Name)
	}
	if draft.Server.SpellsOutCredential() {
		e.streams.Warn(`that file now has a credential in plain text; "mcpq secret set NAME" and ${secret:NAME} keep it out`)
	}
	return nil
}

// refuseSlips fails for a line that would be saved as an entry which does something else than was meant.
func (o *addOptions) refuseSlips(e *env, name string, ref target.Ref) error {
	if scope := strings.Join(o.Login.Scopes, " "); slices.Contains([]string{"user", "local", "project"}, scope) {
		return fault.Usage.Errorf(`--scope is an OAuth scope here, and mcpq keeps every entry in one file; leave it out. `+
			`If the provider has that scope, run "mcpq login %s --scope %s" afterwards`, name, scope)
	}
	if published.IsInstallLink(ref.Word) {
		return fault.Usage.Errorf("that is an editor's install link, and not the server's URL; use: mcpq config add %s --from LINK", name)
	}
	if o.resolver(e).LeadsThrough(ref.Word, name) {
		return fault.Usage.Errorf("%s would be an alias of itself, and hide the entry that has the name now; to copy that, use: mcpq config add %[1]s --from %s", name, ref.Word)
	}
	return nil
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
