package script

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcpq/internal/system/child"
	"mcpq/internal/wire/rawjson"
)

type commandSpec struct {
	Command      wordSpecs         `json:"command"`
	Env          map[string]string `json:"env"`
	Cwd          string            `json:"cwd"`
	Timeout      duration          `json:"timeout"`
	AllowOptions []string          `json:"allowOptions"`
	Confirm      *string           `json:"confirm"`
	Stdin        *string           `json:"stdin"`
	OKExit       exitCodes         `json:"okExit"`
}

type exitCodes []uint32

func (exitCodes) Shape() string { return "an array of exit codes" }

// A command is a program, with the patterns for its command-line arguments and environment variables.
type command struct {
	runner       *runner
	program, dir string
	words        []word
	runsMake     bool
	env          map[string]pattern
	// question and stdin are nil unless the manifest sets them.
	question, stdin pattern
	allowOptions    []string
	okExit          exitCodes
	timeout         time.Duration
}

func (r *runner) command(spec commandSpec, names []string) (c *command, err error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	c = &command{
		runner: r, program: spec.Command[0].text, dir: r.path(spec.Cwd), env: map[string]pattern{}, okExit: spec.OKExit,
		allowOptions: spec.AllowOptions, timeout: time.Duration(spec.Timeout), runsMake: slices.ContainsFunc(spec.Command.texts(), isMake),
	}
	if c.okExit == nil {
		c.okExit = exitCodes{0}
	}
	if filepath.Base(c.program) != c.program {
		c.program = r.path(c.program)
	}
	program := child.Spec{Argv: []string{c.program}, Env: slices.Clone(r.Env), Dir: c.dir}
	if path, isSet := spec.Env["PATH"]; isSet {
		program.Env = append(program.Env, "PATH="+path)
	}
	r.programs = append(r.programs, program)
	return c, c.parsePatterns(spec, names)
}

func (spec commandSpec) check() error {
	switch {
	case len(spec.Command) == 0 || spec.Command[0].text == "":
		return errors.New(`needs a "command", such as ["echo", "hello"]`)
	case spec.Confirm != nil && *spec.Confirm == "":
		return errors.New(`"confirm" must be a question, such as "Delete {file}?"`)
	case spec.OKExit != nil && len(spec.OKExit) == 0:
		return errors.New(`"okExit" must have an exit code, as in [0, 1]`)
	default:
		return nil
	}
}

func (c *command) parsePatterns(spec commandSpec, names []string) (err error) {
	c.words, err = spec.Command.parse(names)
	if err == nil && spec.Confirm != nil {
		c.question, err = parsePattern(*spec.Confirm, names)
	}
	if err == nil && spec.Stdin != nil {
		c.stdin, err = parsePattern(*spec.Stdin, names)
	}
	for name, value := range spec.Env {
		if err == nil {
			c.env[name], err = parsePattern(value, names)
		}
	}
	return err
}

func (c *command) input(arguments rawjson.Value) string {
	if c.stdin != nil {
		return c.stdin.text(arguments)
	}
	return string(arguments.OneLine()) + "\n"
}

// spec builds the process to run for one call, by filling the call's arguments into the patterns.
func (c *command) spec(arguments rawjson.Value) (child.Spec, error) {
	spec := child.Spec{Argv: []string{c.program}, Dir: c.dir, Stdin: strings.NewReader(c.input(arguments))}
	optionsEnded := false
	for _, w := range c.words {
		if !w.isWanted(arguments) {
			continue
		}
		words, err := w.words(arguments)
		if optionsEnded = optionsEnded || w.endsOptions; err == nil && !optionsEnded {
			err = c.refuseOptions(w.pattern, words)
		}
		if err == nil && c.runsMake {
			err = refuseMakeSyntax(w.pattern, words)
		}
		if err != nil {
			return spec, err
		}
		spec.Argv = append(spec.Argv, words...)
	}
	for name, p := range c.env {
		spec.Env = append(spec.Env, name+"="+p.text(arguments))
	}
	if slices.ContainsFunc(slices.Concat(spec.Argv, spec.Env), func(word string) bool { return strings.Contains(word, "\x00") }) {
		return spec, errors.New("an argument contains a NUL byte, which cannot be passed to a command")
	}
	return spec, nil
}

// refuseOptions prevents option injection. It rejects a value that starts with "-" where the placeholder begins
// the word, unless allowOptions names that argument.
func (c *command) refuseOptions(p pattern, words []string) error {
	if p[0].literal != "" || p[0].name == "" || slices.Contains(c.allowOptions, p[0].name) {
		return nil
	}
	if i := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") }); i >= 0 {
		return fmt.Errorf("argument %q cannot be %.40q, which the command would take for an option", p[0].name, words[i])
	}
	return nil
}
