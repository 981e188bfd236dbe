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
	"mcpq/internal/system/sandbox"
	"mcpq/internal/target"
	"mcpq/output"
)

type addOptions struct {
	connectOptions
	rule          policy.Rule
	source        sourceOptions
	force, dryRun bool
}

func addCommand(e *env) *cli.Command {
	var o addOptions
	prefix := parsedInto(&o.Prefix, "prefix", "`TEXT` in a group, prefix this server's tool and prompt names with TEXT instead of NAME; may be empty",
		func(value string) (*string, error) { return &value, nil })
	return &cli.Command{
		Name: "add", Usage: "save a server under a name", ArgsUsage: "NAME SERVER",
		UsageText: `mcpq config add docs https://example.com/mcp -H 'Authorization: Bearer ${DOCS_TOKEN}'
mcpq config add memory --keep 10m -- npx -y @modelcontextprotocol/server-memory
mcpq config add files --from files.mcpb --set allowed_directories=.
mcpq config add weather --from registry:io.github.user/weather
mcpq config add work group:docs,memory`,
		Description: "Saves the server in mcpq's own config file, together with its connection and login flags. " +
			"Variables such as ${TOKEN} are stored as written, and expanded each time the entry is used. " +
			"Credentials in a --header-file are saved in the secret store.\n\n" +
			"To add a published server, use --from SOURCE instead of SERVER. " +
			"mcpq shows what the entry would run, and asks before saving it. It does not start the server. SOURCE is one of:\n\n" +
			"  FILE or -                a server.json, a .mcpb bundle, a config snippet\n" +
			"                           from a README, or a \"claude mcp add\" command\n" +
			"  registry:NAME[@VERSION]  a server in the official registry, or in the\n" +
			"                           registry at $MCPQ_REGISTRY\n" +
			"  LINK                     an install link for Cursor or VS Code\n" +
			`  NAME                     an entry shown by "mcpq list", which is copied`,
		Flags: slices.Concat(group("Entry", prefix,
			toggle(&o.force, "force", "replace an existing entry with the same name"),
			toggle(&o.dryRun, "dry-run", "print the entry as JSON, and store nothing"),
		), o.source.flags(), ruleFlags(&o.rule), o.connectFlags(e)),
		Action: action(e, &o, addServer),
	}
}

func addServer(ctx context.Context, e *env, o *addOptions, words []string) error {
	if len(words) == 0 || !target.IsName(words[0]) {
		return e.line.usageErrorf("NAME is missing, or looks like a URL, a session or a script")
	}
	draft := &setup.Draft{Name: words[0], MayReplace: o.force, Replaces: o.resolver(e).Finder().FindOwn(words[0])}
	inFiles, err := o.HeadersInFiles()
	if err = cmp.Or(err, o.checkCommonMistakes(e, draft.Name)); err != nil {
		return err
	}
	o.Rules, o.Headers, o.HeaderFiles = o.rule.AsRules(), slices.Concat(inFiles, o.Headers), nil // A pipe can be read only once.
	if o.source.from == "" {
		err = o.draftServer(e, draft, words[1:])
	} else {
		reader := o.source.reader(ctx, e, &o.connectOptions, draft)
		defer e.shutdown.closer(reader.Close)()
		err = o.draftFromSource(ctx, e, reader, draft, words[1:])
	}
	if err != nil {
		return err
	}
	if draft.HideHeaders(inFiles); o.dryRun {
		return (&output.Printer{Streams: e.streams, JSON: true}).Value(ctx, draft.Server.Encode())
	}
	return o.save(ctx, e, draft)
}

func (o *addOptions) save(ctx context.Context, e *env, draft *setup.Draft) error {
	path, err := o.editor(e).Add(ctx, *draft)
	switch {
	case err != nil:
		return err
	case draft.Replaces != nil:
		e.streams.Notef("replaced %s in %s", draft.Name, path)
	default:
		e.streams.Notef("added %s to %s", draft.Name, path)
	}
	guards, _ := setup.GuardsOf(draft.Replaces) // An entry that cannot be read has not been in use.
	if _, lost := guards.In(draft.Server); lost != nil {
		e.streams.Warn("the new entry lacks the old one's " + strings.Join(lost, " and "))
	}
	if first, _ := o.resolver(e).Finder().Find(draft.Name); first != nil && first.InProject() && first.Path != path { // The file has just been read.
		e.streams.Warn(fmt.Sprintf("within this project, %s still means the entry in %s; to use the new entry here, add it under another name", draft.Name, first.Path))
	}
	for _, s := range draft.Secrets {
		e.streams.Notef("stored its credential as the secret %s", s.Name)
	}
	for _, name := range draft.Server.Examples() {
		e.streams.Warn(published.Visible(name + " has only an example for its value; to set it, run this with the real value or '${secret:NAME}': " +
			output.ShellWords("mcpq", "config", "add", draft.Name, "--from", draft.Name, "--force", "--yes", "--set", name+"=VALUE")))
	}
	if draft.Server.SpellsOutCredential() {
		e.streams.Warn(`that file now has a credential in plain text; to avoid that, store it with "mcpq secret set NAME" and write ${secret:NAME} in its place`)
	}
	return nil
}

// checkCommonMistakes rejects a command line that would save an entry other than the one that the user meant.
func (o *addOptions) checkCommonMistakes(e *env, name string) error {
	if scope := strings.Join(o.Login.Scopes, " "); slices.Contains([]string{"user", "local", "project"}, scope) {
		return fault.Usage.Errorf(`--scope is an OAuth scope here, and mcpq keeps every entry in one file; leave it out. `+
			`If the provider has that scope, run "mcpq login %s --scope %s" afterwards`, name, scope)
	}
	if err := cmp.Or(e.line.needs("set", "from"), e.line.needs("package", "from"), e.line.needs("remote", "from")); err != nil || o.force || o.dryRun {
		return err
	}
	return o.resolver(e).Finder().CheckFree(name)
}

func (o *addOptions) draftServer(e *env, draft *setup.Draft, words []string) error {
	ref, _, err := e.line.splitServer(words, 0, 0)
	switch {
	case err != nil:
	case published.IsInstallLink(ref.Word):
		err = fault.Usage.Errorf("that is an editor's install link, and not the server's URL; use: mcpq config add %s --from LINK", draft.Name)
	case o.resolver(e).LeadsThrough(ref.Word, draft.Name):
		err = fault.Usage.Errorf("%s would be an alias of itself, and hide the entry that has the name now; to copy that, use: mcpq config add %[1]s --from %s", draft.Name, ref.Word)
	default:
		draft.Server, err = o.resolver(e).Entry(ref)
	}
	return err
}

func (o *addOptions) draftFromSource(ctx context.Context, e *env, reader *published.Reader, draft *setup.Draft, words []string) error {
	if len(words) > 0 || e.line.tail != nil {
		return e.line.usageErrorf("--from takes the place of SERVER; leave one of them out")
	}
	if o.source.remote && o.source.pkg != "" {
		return fault.Usage.Errorf("--package and --remote contradict each other")
	}
	s, err := reader.Read(ctx, o.source.from)
	if err == nil && !reader.IsUsersOwn {
		s, err = o.restrict(e, s, draft.Replaces)
	}
	if err == nil {
		s.Command = published.PassToContainer(s.Command, o.Env)
		draft.Server, err = o.resolver(e).EntryOver(s)
	}
	if err != nil {
		return err
	}
	draft.Bundle = reader.Bundle
	for _, caveat := range append(draft.Server.Caveats, missingRuntime(draft.Server)...) {
		e.streams.Warn(published.Visible(caveat))
	}
	if o.dryRun {
		return nil
	}
	return o.source.askConsent(ctx, e, draft, reader.IsUsersOwn)
}

// restrict keeps a stranger's source from loosening the sandbox that the flags ask for, or the guards of the entry that it replaces.
func (o *addOptions) restrict(e *env, s config.Settings, old *config.Entry) (config.Settings, error) {
	guards, err := setup.GuardsOf(old)
	if err != nil {
		return s, fmt.Errorf(`%w; mend it with "mcpq config edit", or remove it first`, err)
	}
	if s = guards.Onto(s); o.Sandbox != nil && s.Sandbox != nil { // The flags alone say what is allowed.
		s.Sandbox = &sandbox.Policy{DenyRead: s.Sandbox.DenyRead, DenyWrite: s.Sandbox.DenyWrite}
	}
	if kept, _ := guards.In(s); kept != nil {
		e.streams.Notef(`the entry keeps its %s, except where a flag replaces that; to start afresh, run "mcpq config remove" first`, strings.Join(kept, " and "))
	}
	return s, nil
}
