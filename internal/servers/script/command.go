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
	Command      []string          `json:"command"`
	Env          map[string]string `json:"env"`
	Cwd          string            `json:"cwd"`
	Timeout      duration          `json:"timeout"`
	AllowOptions []string          `json:"allowOptions"`
}

// A command is a program and the patterns for its words and variables.
type command struct {
	runner       *runner
	program, dir string
	words        []pattern
	optionsEnd   int // It is the index of the word "--", or past the last word.
	runsMake     bool
	env          map[string]pattern
	allowOptions []string
	timeout      time.Duration
}

func (r *runner) command(spec commandSpec, names []string) (c *command, err error) {
	if len(spec.Command) == 0 || spec.Command[0] == "" {
		return nil, errors.New(`needs a "command", such as ["echo", "hello"]`)
	}
	c = &command{
		runner: r, program: spec.Command[0], dir: r.path(spec.Cwd), env: map[string]pattern{},
		words: make([]pattern, len(spec.Command)), allowOptions: spec.AllowOptions, timeout: time.Duration(spec.Timeout),
		optionsEnd: len(spec.Command), runsMake: slices.ContainsFunc(spec.Command, isMake),
	}
	if filepath.Base(c.program) != c.program {
		c.program = r.path(c.program)
	}
	program := child.Spec{Argv: []string{c.program}, Env: slices.Clone(r.env), Dir: c.dir}
	if path, isSet := spec.Env["PATH"]; isSet {
		program.Env = append(program.Env, "PATH="+path)
	}
	r.programs = append(r.programs, program)
	code := codeWords(spec.Command)
	if end := slices.Index(spec.Command, "--"); end > 0 && (code == nil || end > slices.Max(code)+1) { // Right after the code of sh -c, "--" is only $0.
		c.optionsEnd = end - 1
	}
	for i, word := range spec.Command {
		if c.words[i], err = parsePattern(word, names); err != nil {
			return nil, err
		}
		if c.words[i].names() != nil && (i == 0 || slices.Contains(code, i)) {
			return nil, fmt.Errorf(`%q would run an argument as code; pass it as a word of its own, as "$1" is to sh -c`, word)
		}
	}
	c.words = c.words[1:]
	for name, value := range spec.Env {
		if c.env[name], err = parsePattern(value, names); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// spec fills in the command for one call.
func (c *command) spec(arguments rawjson.Value) (child.Spec, error) {
	spec := child.Spec{Argv: []string{c.program}, Env: slices.Clone(c.runner.env), Dir: c.dir}
	for i, p := range c.words {
		words, err := p.words(arguments)
		if err == nil && i < c.optionsEnd {
			err = c.refuseOptions(p, words)
		}
		if err == nil && c.runsMake {
			err = refuseMakeSyntax(p, words)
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
		return spec, errors.New("an argument contains a NUL, which no command can be given")
	}
	return spec, nil
}

// refuseOptions stops a value from becoming an option, where the word was not written as one.
func (c *command) refuseOptions(p pattern, words []string) error {
	if p[0].literal != "" || p[0].name == "" || slices.Contains(c.allowOptions, p[0].name) {
		return nil
	}
	if i := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") }); i >= 0 {
		return fmt.Errorf("argument %q cannot be %.40q, which the command would take for an option", p[0].name, words[i])
	}
	return nil
}
