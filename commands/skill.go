package commands

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"mcpq/internal/client"
	"mcpq/internal/skill"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

func skillCommand(e *env) *cli.Command {
	var o clientOptions
	return &cli.Command{
		Usage: "print a skill, or save it", ArgsUsage: "SERVER NAME|URI",
		UsageText: `mcpq list docs skills
mcpq skill docs review
mcpq skill docs review -o ~/.claude/skills/`,
		Description: "Prints the SKILL.md of a skill that the server offers. " +
			"With -o DIR/, saves all the skill's files in DIR/NAME and prints that path. If any file fails, none is saved.\n\n" +
			"Each file is first verified against the size, digest and frontmatter that the server lists. " +
			"Nothing in the skill is run, and no other skill is overwritten.",
		Flags:  slices.Concat(o.output.flags(), o.answers.flags(), o.clientFlags(e)),
		Action: action(e, &o, runSkill),
	}
}

func runSkill(ctx context.Context, e *env, o *clientOptions, words []string) error {
	ref, rest, err := e.line.splitServer(words, 1, 1)
	if err != nil {
		return err
	}
	printer, err := o.output.printer(e)
	if err != nil {
		return err
	}
	return o.withClient(ctx, e, ref, func(c *client.Client) error {
		ctx, cancel := c.WithTimeout(ctx)
		defer cancel()
		entry, err := c.FindSkill(ctx, rest[0])
		switch {
		case err != nil:
			return err
		case printer.SavesInFolder():
			return saveSkill(ctx, c, printer, entry)
		case entry.Files == nil:
			e.streams.Warn("the server makes this skill on demand, so only its frontmatter can be verified")
		}
		contents, _, err := c.ReadSkillFile(ctx, entry, entry.URI)
		if err != nil {
			return err
		}
		return printer.Resource(ctx, rawjson.NewObject().With("contents", rawjson.ArrayOf(contents)))
	})
}

func saveSkill(ctx context.Context, c *client.Client, printer *output.Printer, entry skill.Entry) error {
	folder, err := c.FetchSkill(ctx, entry)
	if err != nil {
		return err
	}
	path, err := folder.Save(printer.Path)
	switch printer.Path = ""; {
	case err != nil:
		return err
	case printer.Structured():
		return printer.Value(ctx, rawjson.Of(entry).WithText("path", path))
	default:
		return printer.Text(path + "\n")
	}
}
