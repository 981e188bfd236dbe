package commands

import (
	"context"
	"slices"
	"strings"

	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/client"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// describe prints the help of a tool or a prompt.
func (in *invocation) describe(ctx context.Context, list mcp.List) error {
	item, err := in.Find(ctx, list, in.name)
	if err != nil {
		return err
	}
	if in.printer.Structured() {
		return in.printer.Value(ctx, item)
	}
	p, input := in.printer, client.SchemaOf(list, item)
	var help strings.Builder
	section := func(heading, body string) {
		if body != "" {
			help.WriteString("\n" + heading + body)
		}
	}
	help.WriteString(p.Paragraphs(in.name + input.Signature()))
	section("", p.Paragraphs(strings.TrimSpace(item.Get("description").Or(item.Get("title")).Text())))
	section("Arguments:\n", p.Columns(outlineRows(input)))
	section("Returns:\n", p.Columns(outlineRows(schema.New(item.Get("outputSchema")))))
	section("Hints: ", p.Paragraphs(strings.Join(hintsOf(item), ", ")))
	section("Example:\n  ", in.commandLine(args.Words(input.Example(), input))+"\n")
	return p.Text(help.String())
}

func outlineRows(s schema.Schema) (rows [][]string) {
	for _, line := range s.Outline() {
		notes := line.Notes()
		if line.Like != "" {
			notes += " (with the fields of " + line.Like + ")"
		}
		rows = append(rows, []string{line.Name, line.TypeName(), notes})
	}
	return rows
}

func hintsOf(tool rawjson.Value) (hints []string) {
	for _, hint := range [][2]string{
		{"readOnlyHint", "read-only"}, {"destructiveHint", "destructive"}, {"idempotentHint", "idempotent"}, {"openWorldHint", "open-world"},
	} {
		if tool.Get("annotations", hint[0]).True() {
			hints = append(hints, hint[1])
		}
	}
	if support := mcp.TaskSupport(tool); mcp.AllowsTask(support) {
		hints = append(hints, "task "+support)
	}
	return hints
}

// commandLine returns the command that gives these words to the same tool or prompt.
func (in *invocation) commandLine(arguments []string) string {
	words := []string{"mcpq", in.line.command().Name}
	if in.Word != "" {
		words = append(words, in.String())
	}
	words = slices.Concat(words, []string{in.name}, arguments, in.line.repeatedFlags())
	if in.Word == "" {
		words = append(append(words, "--"), in.Command...)
	}
	return in.printer.Secrets.Redact(output.ShellWords(words...))
}

// repeatedFlags returns the flags that were given, but for those that chose the arguments or asked for help.
func (l commandLine) repeatedFlags() (words []string) {
	for _, flag := range l.flags {
		name, value, _ := strings.Cut(flag, "=")
		switch {
		case slices.Contains([]string{"--help", "--interactive", "--edit", "--args"}, name), l.has("help") && name == "--output":
		case name == "--header" && !strings.Contains(value, "${"): // Any header may be a credential.
			words = append(words, "-H", withoutValue(value))
		case takesValue(findFlag(l.command().Flags, name)):
			words = append(words, name, value)
		case value == "true":
			words = append(words, name)
		}
	}
	return words
}
