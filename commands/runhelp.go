package commands

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"mcpq/completions"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/arguments/spelling"
	"mcpq/internal/search"
	"mcpq/internal/target"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// This file prints the help of run, which presents a server as a program with one subcommand for each tool.

// A program is the command line that runs a server's tools: the words that go before the tool's name and flags, and any that go after.
type program struct{ before, after []string }

func (p program) line(words ...string) string {
	return output.ShellWords(slices.Concat(p.before, words, p.after)...)
}

// synopsis is like line, but does not quote words, which holds placeholders.
func (p program) synopsis(words string) string {
	return strings.TrimSpace(output.ShellWords(p.before...) + " " + words + " " + output.ShellWords(p.after...))
}

func (r *runner) program() program {
	if r.name != "" {
		return program{before: []string{r.name}}
	}
	line := r.env.line
	line.flags = slices.DeleteFunc(slices.Clone(line.flags), func(flag string) bool { return !r.isForConnecting(ownFlag{word: flag}) })
	p := program{before: slices.Concat([]string{"mcpq", "run"}, line.repeatedFlags())}
	if line.tail != nil {
		p.after = append([]string{"--"}, line.tail...)
	} else {
		p.before = append(p.before, target.Ref{Word: cmp.Or(r.head.positionals...)}.String())
	}
	return p
}

// shellCommand returns the shell command that runs the same server with the given words.
func (r *runner) shellCommand(words ...string) string { return r.program().line(words...) }

// toolWords returns the words that select a tool, given its name as spelling.Of returns it. A name that cannot stand alone is
// passed with --tool.
func toolWords(spelled string) []string {
	if spelled == "" || strings.HasPrefix(spelled, "-") || spelled == completeName {
		return []string{"--" + toolFlag + "=" + spelled}
	}
	return []string{spelled}
}

func (r *runner) overview(ctx context.Context) error {
	o, _, err := r.options(r.head)
	if err != nil {
		return err
	}
	if o.shell != "" {
		return r.env.print(completions.ScriptFor(o.shell, cmp.Or(r.name, "mcpq")))
	}
	p, err := o.output.printer(r.env)
	if err != nil {
		return err
	}
	offer, err := r.offer(ctx, r.head, helpAge, false)
	switch {
	case err != nil:
		return err
	case p.Structured():
		return p.Value(ctx, rawjson.ArrayOf(offer.Tools...))
	}
	var rows [][]string
	for i, name := range spelling.Of(namesOfTools(offer.Tools)) {
		rows = append(rows, []string{output.ShellWords(toolWords(name)...), search.FirstSentence(offer.Tools[i])})
	}
	var help sections
	help.add("", p.Paragraphs(offer.Description()))
	help.add("Usage:\n  ", r.program().synopsis("COMMAND [FLAGS]")+"\n")
	help.add("Commands:\n", p.Columns(rows))
	help.add("Flags for every command:\n", p.Columns([][]string{
		{"-q, --jq FILTER", "filter the result with jq; use data for its JSON and text for its text"}, {"--json", "print the whole result as JSON"},
		{"--format table|csv|tsv", "print rows under a header"}, {"-o, --output FILE", "write to a file"}, {"--dry-run", "print the arguments, and send nothing"},
	}))
	help.add("", `"`+r.program().synopsis("COMMAND --help")+`" describes a command, and "mcpq help run" has all the flags.`+"\n")
	if r.name != "" {
		help.add("", "For Tab completion: source <("+output.ShellWord(r.name)+" --completion bash), or zsh, fish or powershell.\n")
	}
	return p.Text(p.Secrets.Redact(help.String()))
}

func (r *runner) describe(ctx context.Context, o *runOptions, tool rawjson.Value) error {
	p, err := o.output.printer(r.env)
	switch {
	case err != nil:
		return err
	case p.Structured():
		return p.Value(ctx, tool)
	}
	return p.Text(p.Secrets.Redact(commandHelp(p, r.program(), r.tool, tool)))
}

// commandHelp describes a tool as a subcommand.
func commandHelp(p *output.Printer, program program, spelled string, tool rawjson.Value) string {
	input := schema.New(tool.Get("inputSchema"))
	var rows [][]string
	for _, line := range input.Outline() {
		flag, notes := spelling.Flag(line.Name, input), line.Notes()
		if outer := flag[:max(strings.LastIndexByte(flag, '.'), 0)]; line.Required && outer != "" && !input.Declares(line.Name) {
			line.Required = false
			notes = line.Notes() + " (required within " + outer + ")"
		}
		switch inside, _ := line.Inside(); {
		case strings.HasPrefix(flag, ownPrefix):
			flag = line.Name + "=" + line.TypeName()
		case spelling.IsSwitch(line.Schema):
			flag += ", --no-" + flag[2:]
		case line.SaysArray() && inside.Names() == nil:
			flag, notes = flag+" "+line.Items().TypeName(), notes+" (repeat the flag for each value)"
		default:
			flag += " " + line.TypeName()
		}
		if line.Like != "" {
			notes += " (with the fields of " + spelling.Flag(line.Like, input) + ")"
		}
		rows = append(rows, []string{flag, notes})
	}
	var help sections
	help.add("", p.Paragraphs(strings.TrimSpace(tool.Get("description").Or(tool.Get("title")).Text())))
	help.add("Usage:\n  ", program.synopsis(output.ShellWords(toolWords(spelled)...)+" [FLAGS]")+"\n")
	help.add("Flags:\n", p.Columns(rows))
	help.add("Returns, as data (? marks what may be absent):\n", p.Columns(fieldRows(schema.New(tool.Get("outputSchema")))))
	help.add("Hints: ", p.Paragraphs(strings.Join(hintsOf(tool), ", ")))
	help.add("Example:\n  ", program.line(append(toolWords(spelled), spelling.Words(input.Example(), input)...)...)+"\n")
	return help.String()
}

// fieldRows returns a row for each field of a result: its name, its type, and the first sentence of its description.
func fieldRows(s schema.Schema) (rows [][]string) {
	for _, line := range s.Outline() {
		if !line.Required {
			line.Name += "?"
		}
		rows = append(rows, []string{line.Name + " " + line.TypeName(), search.FirstSentence(rawjson.NewObject().With("description", line.Keyword("description")))})
	}
	return rows
}
