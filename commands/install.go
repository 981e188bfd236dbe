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
	"mcpq/internal/store/config"
	"mcpq/internal/target"
	"mcpq/internal/wire/rawjson"
	"mcpq/man"
	"mcpq/output"
)

type installOptions struct {
	bridgeOptions
	name                  string
	project, dryRun, json bool
}

const installHeading = "Install"

func (o *installOptions) projectFlag() cli.Flag {
	return toggle(&o.project, "project", "edit the current project's file, and not the user's")
}

func installCommand(e *env) *cli.Command {
	var o installOptions
	return &cli.Command{
		Name: "install", Usage: "add a server to a host's config", ArgsUsage: "HOST SERVER",
		UsageText: "mcpq config install claude-desktop group:all --on-demand\nmcpq config install codex docs --read-only --dry-run",
		Description: "Writes an entry that runs serve-stdio with the flags given. The rest of the file stays as it is, and there is a backup beside it. " +
			"HOST is one of: " + strings.Join(config.HostWords(), ", ") + ".",
		Flags: slices.Concat(group(installHeading,
			text(&o.name, "name", "`NAME` the entry's name (SERVER's own, or else mcpq)"),
			o.projectFlag(),
			toggle(&o.dryRun, "dry-run", "only print the entry"),
		), []cli.Flag{jsonFlag(&o.json)}, o.faceFlags(), o.connectFlags(e)),
		Action: action(e, &o, install),
	}
}

func uninstallCommand(e *env) *cli.Command {
	var o installOptions
	return &cli.Command{
		Name: "uninstall", Usage: "take out what install has added", ArgsUsage: "HOST NAME", UsageText: "mcpq config uninstall claude-desktop mcpq",
		Flags: append(group(installHeading, o.projectFlag()), jsonFlag(&o.json)), Action: action(e, &o, uninstall),
	}
}

func install(ctx context.Context, e *env, o *installOptions, words []string) error {
	if err := e.line.expect(words, 1, anyNumber); err != nil {
		return err
	}
	ref, _, err := e.line.splitServer(words[1:], 0, 0)
	if err != nil {
		return err
	}
	bridge, err := o.resolver(e).BridgeTo(ref, o.bridgeFlags(e.line))
	if err != nil {
		return err
	}
	file, err := config.FindHostFile(words[0], o.project)
	if err != nil {
		return err
	}
	name := cmp.Or(o.name, file.AcceptedName(bridge.Name))
	if accepted := file.AcceptedName(name); accepted != name {
		return fault.Usage.Errorf("%s refuses the name %q; use --name %s", file.Host, name, accepted)
	}
	fitting, err := bridge.FlagsFor(file, name)
	if err = cmp.Or(bridge.CheckFor(file.File), err); err != nil {
		return err
	}
	var entry rawjson.Value
	var kept []string
	edit := func() (err error) {
		kept = guardsToKeep(e, file.BridgeWords(name))
		entry, err = file.Install(name, slices.Insert(slices.Clone(bridge.Argv), bridge.FlagsEnd, slices.Concat(kept, fitting)...), bridge.EnvFor(file, name))
		return err
	}
	if o.dryRun {
		err = file.Preview(edit)
	} else {
		err = file.Edit(ctx, edit)
	}
	if err == nil {
		err = o.noteInstall(e, name, file, entry)
	}
	if err != nil {
		return err
	}
	if kept != nil {
		e.streams.Notef("the entry keeps %s; to drop that, run \"mcpq config uninstall\" first", output.ShellWords(kept...))
	}
	for _, line := range bridge.Obstacles(file, name) {
		e.streams.Warn(line)
	}
	o.noteRepeats(e, name, bridge, file)
	return o.report(ctx, e, name, file, entry)
}

// guardsToKeep returns the rules and the pin among the words of an installed entry, unless this command gives
// the same flag. Denials add up.
func guardsToKeep(e *env, installed []string) (words []string) {
	old, _ := scan(serveStdioCommand(&env{streams: new(output.Streams)}), installed) // A word that this version does not know is no guard of its own.
	if old.has(policy.ReadOnlyFlag) && e.line.values(policy.ReadOnlyFlag) == nil {
		words = append(words, "--"+policy.ReadOnlyFlag)
	}
	flags := []string{"pin"}
	for _, field := range new(policy.Rule).Fields() {
		flags = append(flags, field.Flag)
	}
	for _, flag := range flags {
		for _, value := range old.values(flag) {
			if given := e.line.values(flag); given == nil || strings.HasPrefix(flag, "deny-") && !slices.Contains(given, value) {
				words = append(words, "--"+flag, value)
			}
		}
	}
	return words
}

func (o *installOptions) noteInstall(e *env, name string, file *config.HostFile, entry rawjson.Value) error {
	if !o.dryRun {
		noteEdit(e, file, fmt.Sprintf("installed %q in", name))
		return nil
	}
	if e.streams.Notef("this would be the entry %q in %s", name, file.Path); o.json {
		return nil
	}
	return e.print(string(entry.Indented()) + "\n")
}

// report prints with --json what the notes have told a person.
func (o *installOptions) report(ctx context.Context, e *env, name string, file *config.HostFile, entry rawjson.Value) error {
	if !o.json {
		return nil
	}
	printer := &output.Printer{Streams: e.streams, JSON: true}
	return printer.Value(ctx, rawjson.NewObject().WithText("name", name).WithText("file", file.Path).With("entry", entry))
}

func (o *installOptions) noteRepeats(e *env, name string, bridge *target.Bridge, file *config.HostFile) {
	same, namesakes := bridge.Repeats(file.Entries())
	if same != nil {
		e.streams.Notef("%s repeats these entries of %s: %s", name, file.Host, strings.Join(same, ", "))
	}
	if same != nil && !o.project {
		e.streams.Notef("to have each only once, move them from that file to %s", o.resolver(e).Finder().OwnFile())
	}
	if namesakes != nil {
		e.streams.Notef("%s has other servers under these names, so keep them or rename them: %s", name, strings.Join(namesakes, ", "))
	}
}

// bridgeFlags returns the flags that are for serve-stdio, as they will mean the same from any folder.
func (o *installOptions) bridgeFlags(line commandLine) (flags []target.Flag) {
	for _, word := range line.flags {
		name, value, _ := strings.Cut(word, "=")
		definition := findFlag(line.command().Flags, name)
		switch about := man.Describe(definition); {
		case about.Heading == installHeading, name == "--config", name == "--json":
		case takesValue(definition):
			flags = append(flags, target.Flag{Name: name, Value: &value, IsPath: value != "-" && (about.Placeholder == "FILE" || about.Placeholder == "DIR")})
		case value == "true":
			flags = append(flags, target.Flag{Name: name})
		}
	}
	return flags
}

func uninstall(ctx context.Context, e *env, o *installOptions, words []string) error {
	if err := e.line.expect(words, 2, 2); err != nil {
		return err
	}
	file, err := config.FindHostFile(words[0], o.project)
	if err != nil {
		return err
	}
	if err := file.Edit(ctx, func() error { return file.Uninstall(words[1]) }); err != nil {
		return err
	}
	noteEdit(e, file, fmt.Sprintf("removed %q from", words[1]))
	return o.report(ctx, e, words[1], file, nil)
}

func noteEdit(e *env, file *config.HostFile, done string) {
	switch {
	case !file.IsChanged:
		e.streams.Notef("%s has that entry already", file.Path)
	case file.IsBackedUp:
		e.streams.Notef("%s %s, with a backup in *%s; restart %s", done, file.Path, config.BackupSuffix, file.Host)
	default:
		e.streams.Notef("%s %s; restart %s", done, file.Path, file.Host)
	}
}
