package commands

import (
	"github.com/urfave/cli/v2"

	"mcpq/internal/arguments/args"
	"mcpq/internal/ask"
	"mcpq/internal/base/fault"
)

type answerOptions struct {
	ask.Options
	words, roots []string
	// stdinIsTaken is set by a command that reads its input from stdin. The user then cannot be prompted.
	stdinIsTaken bool
}

func (o *answerOptions) flags() []cli.Flag {
	return group("Answering a server",
		repeated(&o.words, "answer", "`K=V` fill in a field if the server asks for a form; uses the same syntax as ARG"),
		toggle(&o.Accept, "accept", "accept the server's forms with their default values"),
		toggle(&o.Decline, "decline", "decline the server's forms"),
		rootFlag(&o.roots),
		text(&o.SampleWith, "sample-with", "`COMMAND` answer the server's requests for a model (sampling) by running this shell command"),
		toggle(&o.NoInput, "no-input", "tell the server that it cannot ask the user for input"),
	)
}

func rootFlag(into *[]string) cli.Flag {
	return repeated(into, "root", "`DIR` tell the server that it may work in this folder (a root)")
}

// read returns the answers to one server's questions. Files named in --answer are read through source.
func (o *answerOptions) read(e *env, source *args.Source) (_ *ask.Answers, err error) {
	if o.Decline && (o.Accept || o.words != nil) {
		return nil, fault.Usage.Errorf("--decline contradicts --accept and --answer")
	}
	given := o.Options
	given.Interactive, given.NameSetting = !o.stdinIsTaken && e.streams.Interactive(), flagFor
	if given.Fields, err = source.Parse(o.words); err != nil {
		return nil, fault.Usage.Errorf("--answer: %w", err)
	}
	given.Roots, err = ask.Roots(o.roots)
	return e.terminal.NewAnswers(given), err
}
