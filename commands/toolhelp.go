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
	var help sections
	help.WriteString(p.Paragraphs(in.name + input.Signature()))
	help.add("", p.Paragraphs(strings.TrimSpace(item.Get("description").Or(item.Get("title")).Text())))
	help.add("Arguments:\n", p.Columns(outlineRows(input, true)))
	help.add("Returns:\n", p.Columns(outlineRows(schema.New(item.Get("outputSchema")), false)))
	help.add("Hints: ", p.Paragraphs(strings.Join(hintsOf(item), ", ")))
	help.add("Example:\n  ", in.commandLine(input.Example(), input)+"\n")
	return p.Text(help.String())
}

// sections are the parts of a page of help, with an empty line between them.
type sections struct{ strings.Builder }

// add appends a section, unless its body is empty.
func (s *sections) add(heading, body string) {
	if body == "" {
		return
	}
	if s.Len() > 0 {
		s.WriteString("\n")
	}
	s.WriteString(heading + body)
}

// outlineRows returns a row for each field of a schema. Only arguments are labelled "required", so that grep for that word
// finds no result fields.
func outlineRows(s schema.Schema, isInput bool) (rows [][]string) {
	for _, line := range s.Outline() {
		isAlwaysThere := line.Required && !isInput
		line.Required = line.Required && isInput
		notes := line.Notes()
		if isAlwaysThere {
			notes += " (always there)"
		}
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

// commandLine returns the command that gives these arguments to the same tool or prompt.
func (in *invocation) commandLine(arguments rawjson.Value, input schema.Schema) string {
	command, words := in.line.command().Name, slices.Concat([]string{in.name}, args.Words(arguments, input))
	if strings.HasPrefix(in.name, "-") || in.name == "" { // As a positional argument, the name would be parsed as a flag.
		method := map[string]string{"call": mcp.CallTool, "prompt": mcp.GetPrompt}[command]
		command, words = "request", []string{method, "name=" + in.name, "arguments:=" + string(arguments.Compact())}
	}
	if in.Word != "" {
		words = slices.Insert(words, 0, in.String())
	}
	words = slices.Concat([]string{"mcpq", command}, words, in.line.repeatedFlags())
	if in.Word == "" {
		words = append(append(words, "--"), in.Command...)
	}
	return in.printer.Secrets.Redact(output.ShellWords(words...))
}

// repeatedFlags returns the flags to repeat in a suggested command: all that were given, except those that supply arguments or ask for help.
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
