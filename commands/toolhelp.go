package commands

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

func describeTool(ctx context.Context, in *invocation) error {
	tool, err := in.Find(ctx, mcp.Tools(), in.name)
	if err != nil {
		return err
	}
	if in.printer.Structured() {
		return in.printer.Value(ctx, tool)
	}
	input := schema.New(tool.Get("inputSchema"))
	var help strings.Builder
	section := func(heading, body string) {
		if body != "" {
			help.WriteString("\n" + heading + body + "\n")
		}
	}
	help.WriteString(in.name + input.Signature() + "\n")
	section("", strings.TrimSpace(tool.Get("description").Or(tool.Get("title")).Text()))
	section("Arguments:\n", describeFields(input))
	section("Hints: ", strings.Join(hintsOf(tool), ", "))
	section("Example:\n  ", exampleCall(in, input))
	return in.printer.Text(help.String())
}

func describeFields(input schema.Schema) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, line := range input.Outline() {
		notes := line.Notes()
		if line.Like != "" {
			notes += " (with the fields of " + line.Like + ")"
		}
		_, _ = fmt.Fprintf(table, "  %s\t%s\t%s\n", output.OneLine(line.Name), line.TypeName(), output.OneLine(notes)) // Writing to memory cannot fail.
	}
	_ = table.Flush() // Writing to memory cannot fail.
	return strings.TrimRight(text.String(), " \n")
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

// exampleCall gives the required arguments or, if there are none, the first.
func exampleCall(in *invocation, input schema.Schema) string {
	words := []string{"mcpq", "call"}
	if in.Word != "" {
		words = append(words, in.String())
	}
	words = append(words, in.name)
	fields, given := input.Fields(), len(words)
	for _, field := range fields {
		if field.Required {
			words = append(words, exampleWord(field))
		}
	}
	if len(words) == given && len(fields) > 0 {
		words = append(words, exampleWord(fields[0]))
	}
	if in.Word == "" {
		words = append(append(words, "--"), in.Command...)
	}
	return in.printer.Secrets.Redact(output.ShellWords(words...))
}

func exampleWord(field schema.Field) string {
	s := field.Schema
	value := s.Keyword("default").Or(nil)
	for example := range s.Keyword("examples").Elements() {
		value = value.Or(example)
	}
	if value.Kind() == rawjson.Array || value.Kind() == rawjson.Object {
		return field.Name + ":=" + string(value.Compact())
	}
	if s.SaysArray() {
		s = s.Items()
	}
	return field.Name + "=" + cmp.Or(value.Display(), cmp.Or(s.Choices()...), placeholderFor(s))
}

func placeholderFor(s schema.Schema) string {
	switch {
	case s.Allows(rawjson.String):
		return "text"
	case s.Allows(rawjson.Number):
		return cmp.Or(s.Keyword("minimum").Display(), "1")
	case s.Allows(rawjson.Boolean):
		return "true"
	default:
		return "{}"
	}
}
