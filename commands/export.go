package commands

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpq/internal/arguments/spelling"
	"mcpq/internal/base/fault"
	"mcpq/internal/client"
	"mcpq/internal/export"
	"mcpq/internal/search"
	"mcpq/internal/target"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/secret"
	"mcpq/output"
)

type exportOptions struct {
	clientOptions
	path  string
	check bool
}

const exportHeading = "Export"

func exportCommand(e *env) *cli.Command {
	var o exportOptions
	connecting := o.connectFlags(e)
	return &cli.Command{
		Usage: "export a server as a shell command or an agent skill", ArgsUsage: "command|skill SERVER",
		UsageText: "mcpq export command tix -o ~/.local/bin/tix\nmcpq export skill tix -o ~/.claude/skills/tix",
		Subcommands: []*cli.Command{{
			Name: "command", Usage: "write a script that runs a server's tools", ArgsUsage: "SERVER", UsageText: "mcpq export command tix -o ~/.local/bin/tix\ntix --help",
			Description: `Writes a launcher: a small script that runs "mcpq run SERVER" with the connection flags that you give here. ` +
				"The launcher uses its own name in help and error messages, and contains no credentials. " +
				"An existing file is replaced only if mcpq wrote it.",
			Flags: append(group(exportHeading, notEmpty(&o.path, "output,o", "`FILE` the launcher to write")), connecting...), Action: action(e, &o, exportLauncher),
		}, {
			Name: "skill", Usage: "write an agent skill for a server", ArgsUsage: "SERVER",
			UsageText: "mcpq export skill tix -o skills/tix\nmcpq export skill tix -o skills/tix --check",
			Description: "Writes DIR/SKILL.md in the Agent Skills format, and one file for each tool in DIR/references. " +
				"Tools hidden by the entry's rules or pin are left out. " +
				"Exporting again deletes the files of tools that no longer exist, and no other files.",
			Flags: append(group(exportHeading,
				notEmpty(&o.path, "output,o", "`DIR` the folder to write; its name becomes the skill's name"),
				toggle(&o.check, "check", "write nothing, and exit 1 if the skill is out of date"),
			), connecting...),
			Action: action(e, &o, exportSkill),
		}},
	}
}

// portable returns the server, and a command line for it that works from any folder and contains no credential.
func (o *exportOptions) portable(e *env, words []string) (target.Ref, *target.Bridge, error) {
	ref, _, err := e.line.splitServer(words, 0, 0)
	if err != nil {
		return ref, nil, err
	}
	if o.path == "" {
		return ref, nil, e.line.usageErrorf("say where to write it, with -o")
	}
	flags := slices.DeleteFunc(portableFlags(e.line, exportHeading), func(f target.Flag) bool {
		// These apply to the export, not to the exported command.
		return slices.Contains([]string{"--quiet", "--verbose", "--trace", "--record", "--login"}, f.Name)
	})
	bridge, err := o.resolver(e).BridgeTo(ref, flags)
	return ref, bridge, err
}

// programOf returns the arguments of "mcpq run" for a bridge's server. The flags go before SERVER, where they cannot be
// mistaken for a tool's flags.
func programOf(ref target.Ref, bridge *target.Bridge) program {
	words := bridge.Argv[2:bridge.FlagsEnd]
	if ref.Word != "" {
		words = slices.Concat(words[1:], words[:1])
	}
	return program{words, bridge.Argv[bridge.FlagsEnd:]}
}

func exportLauncher(_ context.Context, e *env, o *exportOptions, words []string) error {
	ref, bridge, err := o.portable(e, words)
	if err != nil {
		return err
	}
	// BridgeTo has already reported any error in the config files.
	if entry, _ := o.resolver(e).Finder().Find(ref.Word); entry != nil && entry.InProject() {
		return fault.Usage.Errorf("%s means this project's entry only within the project; copy that under a new name, and export the copy: mcpq config add NEW --from %[1]s",
			output.ShellWord(ref.Word))
	}
	p := programOf(ref, bridge)
	launcher := export.Launcher{Program: bridge.Argv[0], NameFlag: "--" + nameFlag, Words: slices.Clone(p.before)}
	for _, word := range p.after[min(len(p.after), 1):] {
		launcher.Words = append(launcher.Words, "--"+commandFlag+"="+word)
	}
	path, err := launcher.Write(o.path)
	if err == nil {
		e.streams.Notef("wrote %s; for Tab completion, run: source <(%s --completion bash)", path, output.ShellWord(filepath.Base(o.path)))
	}
	return err
}

func exportSkill(ctx context.Context, e *env, o *exportOptions, words []string) error {
	ref, bridge, err := o.portable(e, words)
	if err != nil {
		return err
	}
	name, err := export.SkillName(o.path)
	if err != nil {
		return err
	}
	p := programOf(ref, bridge)
	p.before = append([]string{"mcpq", "run"}, p.before...)
	var skill export.Skill
	o.live = true
	err = o.withClient(ctx, e, ref, func(c *client.Client) (err error) {
		skill, err = skillOf(ctx, c, p, &e.streams.Secrets)
		return err
	})
	if err != nil {
		return err
	}
	files := skill.Files(name)
	switch outdated := export.Outdated(o.path, files); {
	case !o.check:
		err = export.WriteSkill(o.path, files)
	case outdated != nil:
		err = fault.Failed.Errorf("the skill in %s is out of date (%.300s); run this again without --check", o.path, strings.Join(outdated, ", "))
	}
	if err == nil && !o.check {
		e.streams.Notef("wrote the skill %s, with %d tools", o.path, len(skill.Tools))
	}
	return err
}

func skillOf(ctx context.Context, c *client.Client, p program, secrets *secret.Set) (export.Skill, error) {
	ctx, cancel := c.WithTimeout(ctx)
	defer cancel()
	tools, err := c.List(ctx, mcp.Tools())
	offer := client.Offer{Info: c.Conn.Server().Info, Instructions: c.Conn.Server().Instructions}
	skill := export.Skill{Synopsis: p.synopsis, Description: secrets.Redact(offer.Description()), Instructions: secrets.Redact(offer.Instructions.Text())}
	page := &output.Printer{Width: 400} // Avoid wrapping: an agent has no screen, and the indent of each wrapped line costs it tokens.
	for i, name := range spelling.Of(namesOfTools(tools)) {
		if tool := secrets.RedactJSON(tools[i]); c.HostRules == nil || !c.IsSwitchedOff(tool.Get("name").Text()) {
			skill.Tools = append(skill.Tools, export.Tool{Name: output.ShellWords(toolWords(name)...), Summary: search.FirstSentence(tool), Help: commandHelp(page, p, name, tool)})
		}
	}
	return skill, err
}
