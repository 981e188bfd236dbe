package commands

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/setup"
	"mcpq/internal/store/config"
	"mcpq/internal/target"
	"mcpq/internal/wire/rawjson"
	"mcpq/man"
	"mcpq/output"
)

type installOptions struct {
	bridgeOptions
	name                         string
	project, adopt, dryRun, json bool
}

const installHeading = "Install"

func (o *installOptions) projectFlag() cli.Flag {
	return toggle(&o.project, "project", "edit the host's config file for the current project instead of the user's")
}

func installCommand(e *env) *cli.Command {
	var o installOptions
	return &cli.Command{
		Name: "install", Usage: "add a server to a host's config", ArgsUsage: "HOST SERVER",
		UsageText: "mcpq config install claude-desktop group:all --on-demand\nmcpq config install codex docs --read-only --dry-run",
		Description: `Adds an entry to the host's config file that runs "mcpq serve-stdio SERVER" with the flags that you give here. ` +
			"The rest of the file is unchanged, and a backup is saved beside it.\n\n" +
			"HOST is one of: " + strings.Join(config.HostWords(), ", ") + ".",
		Flags: slices.Concat(group(installHeading,
			text(&o.name, "name", "`NAME` the name of the new entry (default: the server's name, or else mcpq)"),
			o.projectFlag(),
			toggle(&o.adopt, "adopt", "move the host's existing entries for the same servers to mcpq's own config file; uninstall restores them"),
			toggle(&o.dryRun, "dry-run", "print the entry without installing it"),
		), []cli.Flag{jsonFlag(&o.json)}, o.faceFlags(), o.connectFlags(e)),
		Action: action(e, &o, install),
	}
}

func uninstallCommand(e *env) *cli.Command {
	var o installOptions
	return &cli.Command{
		Name: "uninstall", Usage: "remove an installed entry from a host", ArgsUsage: "HOST NAME", UsageText: "mcpq config uninstall claude-desktop mcpq",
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
	bridge, err := o.resolver(e).BridgeTo(ref, portableFlags(e.line, installHeading))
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
	if err = file.Preview(func() error { return nil }); err == nil && o.name == "" {
		err = checkSameServer(file, name, bridge)
	}
	if err != nil {
		return err
	}
	fitting, err := bridge.FlagsFor(file, name)
	if err = cmp.Or(bridge.CheckFor(file.File), err); err != nil {
		return err
	}
	bridge.AllowOnly(o.allowedServers(file.BridgeWords(name)))
	adoption, err := o.startAdoption(ctx, e, bridge, file, name)
	if err != nil {
		return err
	}
	return o.write(ctx, e, installation{bridge, file, name, fitting, adoption})
}

// An installation is an entry that is ready to be written.
type installation struct {
	bridge *target.Bridge
	file   *config.HostFile
	name   string
	// fitting holds the extra flags that keep tool names within the host's length limit.
	fitting  []string
	adoption *setup.Adoption
}

// startAdoption implements --adopt. It copies to mcpq's own config file the host's entries whose servers the bridge also offers.
func (o *installOptions) startAdoption(ctx context.Context, e *env, bridge *target.Bridge, file *config.HostFile, name string) (*setup.Adoption, error) {
	if !o.adopt {
		return new(setup.Adoption), nil
	}
	if o.project {
		return nil, fault.Usage.Errorf("--adopt would make a project's servers those of every project; leave out --project or --adopt")
	}
	adoption, err := o.editor(e).Adoption(file, name)
	if err != nil {
		return nil, err
	}
	same, _ := bridge.Duplicates(file.Entries())
	for _, entry := range file.Entries() {
		if !slices.Contains(same, entry.Name) {
			continue
		}
		switch s, err := adoption.Translate(file, entry, bridge.Source(entry.Name)); {
		case err != nil:
			e.streams.Notef("%s stays with %s: %v", entry.Name, file.Host, err)
		case o.dryRun:
			e.streams.Notef("%s would be moved to %s", entry.Name, o.resolver(e).Finder().OwnFile())
		default:
			if err := adoption.Copy(ctx, file, entry, s); err != nil {
				return nil, err
			}
		}
	}
	return adoption, nil
}

func (o *installOptions) write(ctx context.Context, e *env, in installation) (err error) {
	bridge, file, name := in.bridge, in.file, in.name
	var entry rawjson.Value
	var kept, moved []string
	edit := func() (err error) {
		if moved, err = in.adoption.RemoveFrom(file); err != nil {
			return err
		}
		kept = restrictionsToKeep(e, file.BridgeWords(name))
		entry, err = file.Install(name, slices.Insert(slices.Clone(bridge.Argv), bridge.FlagsEnd, slices.Concat(kept, in.fitting)...), bridge.EnvFor(file, name))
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
	if moved != nil {
		e.streams.Notef("moved these entries to %s: %s", o.resolver(e).Finder().OwnFile(), strings.Join(moved, ", "))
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

// report prints the entry's name, file and contents as JSON, if --json was given.
func (o *installOptions) report(ctx context.Context, e *env, name string, file *config.HostFile, entry rawjson.Value) error {
	if !o.json {
		return nil
	}
	printer := &output.Printer{Streams: e.streams, JSON: true}
	return printer.Value(ctx, rawjson.NewObject().WithText("name", name).WithText("file", file.Path).With("entry", entry))
}

func (o *installOptions) noteRepeats(e *env, name string, bridge *target.Bridge, file *config.HostFile) {
	same, namesakes := bridge.Duplicates(file.Entries())
	if same != nil && !o.adopt { // With --adopt, startAdoption has said what becomes of each.
		e.streams.Notef("%s repeats these entries of %s: %s", name, file.Host, strings.Join(same, ", "))
	}
	if same != nil && !o.project && !o.adopt {
		e.streams.Notef("to have each only once, add --adopt, which moves them to %s", o.resolver(e).Finder().OwnFile())
	}
	if namesakes != nil {
		e.streams.Notef("%s has other servers under these names, so keep them or rename them: %s", name, strings.Join(namesakes, ", "))
	}
}

// portableFlags returns the flags to copy into a saved command line. It omits --config, --json and the flags under ownHeading,
// and marks paths so that they can be made to work from any folder.
func portableFlags(line commandLine, ownHeading string) (flags []target.Flag) {
	for _, word := range line.flags {
		name, value, _ := strings.Cut(word, "=")
		definition := findFlag(line.command().Flags, name)
		switch about := man.Describe(definition); {
		case about.Heading == ownHeading, name == "--config", name == "--json":
		case takesValue(definition):
			flags = append(flags, target.Flag{Name: name, Value: &value, IsPath: value != "-" && slices.Contains([]string{"FILE", "DIR", "PATH"}, about.Placeholder)})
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
	adoption, err := o.editor(e).Adoption(file, words[1])
	if err != nil {
		return err
	}
	var restored []string
	err = file.Edit(ctx, func() (err error) {
		if err = file.Uninstall(words[1]); err == nil {
			restored, err = adoption.RestoreTo(file)
		}
		return err
	})
	if err != nil {
		return err
	}
	if noteEdit(e, file, fmt.Sprintf("removed %q from", words[1])); restored != nil {
		e.streams.Notef("gave these entries back as they were: %s", strings.Join(restored, ", "))
	}
	changed, err := adoption.End(ctx, restored)
	if err != nil {
		return err
	}
	if changed != nil {
		e.streams.Notef("mcpq keeps its own copy of these, which you have changed since: %s", strings.Join(changed, ", "))
	}
	return o.report(ctx, e, words[1], file, nil)
}

func noteEdit(e *env, file *config.HostFile, done string) {
	switch {
	case !file.IsChanged:
		e.streams.Notef("%s has that entry already", file.Path)
	case file.IsBackedUp:
		e.streams.Notef("%s %s, with a backup in %s; restart %s", done, file.Path, filepath.Base(file.Path)+config.BackupSuffix, file.Host)
	default:
		e.streams.Notef("%s %s; restart %s", done, file.Path, file.Host)
	}
}
