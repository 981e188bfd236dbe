package commands

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpq/internal/ask"
	"mcpq/internal/base/fault"
)

type askOptions struct {
	output                      outputOptions
	choices                     []string
	fallback                    *string
	confirm, roots              bool
	schema, url, model, request string
}

func askCommand(e *env) *cli.Command {
	var o askOptions
	return &cli.Command{
		Usage: "ask the user a question from a manifest's command", ArgsUsage: "[MESSAGE]",
		UsageText: `"$MCPQ_BIN" ask 'Deploy where?' --choice staging --choice production
"$MCPQ_BIN" ask --confirm -- "Overwrite $file?" && cp new "$file"
"$MCPQ_BIN" ask --model "Sum this up: $text"`,
		Description: "Use this inside a command that a manifest runs as a tool. " +
			"It sends a question to the client that called the tool, and prints the answer. Outside a manifest, it asks on the terminal.\n\n" +
			`Exits 1 if the question is declined, and 6 if nobody can be asked. If MESSAGE might begin with "-", put it after "--".`,
		Flags: append(group("Question",
			repeated(&o.choices, "choice", "`TEXT` offer this answer as a choice; repeat for each choice"),
			parsedInto(&o.fallback, "default", "`TEXT` the default answer", func(text string) (*string, error) { return &text, nil }),
			toggle(&o.confirm, "confirm", "ask for yes or no; exit 0 for yes and 1 for no"),
			text(&o.schema, "schema", "`JSON` ask for a form with this JSON schema (or @FILE), and print the answers as an object"),
			text(&o.url, "url", "`URL` ask the user to visit this page"),
			text(&o.model, "model", "`PROMPT` ask the caller's model"),
			toggle(&o.roots, "roots", "print the caller's roots, one URI per line"),
			text(&o.request, "request", "`JSON` send a raw request, or an object of requests (or @FILE), and print the response"),
		), o.output.lineFlags()...),
		Action: action(e, &o, runAsk),
	}
}

func runAsk(ctx context.Context, e *env, o *askOptions, words []string) error {
	words = append(words, e.line.tail...)
	kind, err := o.kind(e.line, words)
	if err != nil {
		return err
	}
	printer, err := o.output.printer(e)
	if err != nil {
		return err
	}
	got, refusal := o.put(ctx, e, kind, strings.Join(words, ""))
	switch {
	case got.Value == nil:
	case printer.Structured():
		err = printer.Value(ctx, got.Value)
	default:
		err = printer.Text(got.Text)
	}
	return cmp.Or(refusal, err)
}

// kind returns the name of the flag that selects the type of question, or "" if no such flag was given.
func (o *askOptions) kind(line commandLine, words []string) (string, error) {
	given := slices.DeleteFunc([]string{"confirm", "schema", "url", "model", "roots", "request", "choice", "default"}, func(flag string) bool {
		return line.values(flag) == nil || (flag == "confirm" || flag == "roots") && !line.has(flag)
	})
	if len(given) > 1 && given[0] != "choice" {
		return "", fault.Usage.Errorf("--%s and --%s do not go together", given[0], given[1])
	}
	if o.choices != nil && o.fallback != nil && !slices.Contains(o.choices, *o.fallback) {
		return "", fault.Usage.Errorf("--default must be one of the choices")
	}
	kind := append(given, "")[0]
	if kind == "model" || kind == "roots" || kind == "request" {
		return kind, line.expect(words, 0, 0)
	}
	return kind, line.expect(words, 1, 1)
}

func (o *askOptions) put(ctx context.Context, e *env, kind, message string) (ask.Reply, error) {
	object, err := argumentSource(e, 0).Object(o.schema + o.request)
	if err != nil {
		return ask.Reply{}, fault.Usage.Errorf("--%s: %w", kind, err)
	}
	switch kind {
	case "confirm":
		return e.terminal.Confirm(ctx, message)
	case "schema":
		return e.terminal.Form(ctx, message, object)
	case "url":
		return e.terminal.Page(ctx, message, o.url)
	case "model":
		return e.terminal.Model(ctx, o.model)
	case "roots":
		return e.terminal.Roots(ctx)
	case "request":
		return e.terminal.Request(ctx, object)
	default:
		return e.terminal.Text(ctx, message, o.choices, o.fallback)
	}
}
