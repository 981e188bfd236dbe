package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/arguments/spelling"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/base/wait"
	"mcpq/internal/client"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
	"mcpq/man"
)

// This file builds a tool call from the words that runwords.go has classified.

// prepare converts and validates the arguments as call does. Its errors name the arguments as flags.
func (r *runner) prepare(ctx context.Context, in *invocation, tool rawjson.Value, words runWords, given argumentOptions) (call client.ToolCall, err error) {
	input := schema.New(tool.Get("inputSchema"))
	if words.mistake != nil {
		return call, words.mistake
	}
	if words.unknown != nil && !given.noCheck && !input.TakesAnyKey() {
		return call, r.unknownFlag(words.unknown[0], input)
	}
	source := argumentSource(r.env, in.MaxMessage)
	if in.arguments, err = given.read(ctx, source, nil); err != nil {
		return call, err
	}
	for _, argument := range words.arguments {
		arg, err := argument.parse(ctx, source, input)
		if err != nil {
			return call, fault.Usage.Wrap(err)
		}
		in.arguments.Words = append(in.arguments.Words, arg)
	}
	call, err = in.PrepareCallOf(tool, in.arguments)
	if missing, isMissing := errors.AsType[schema.Missing](err); isMissing {
		var flags []string
		for _, gap := range missing {
			flags = append(flags, spelling.Flag(gap.Key(), input)+" <"+gap.Schema().Summary()+">")
		}
		err = fault.Usage.Errorf("missing %s\nfor example: %s", strings.Join(flags, ", "), r.shellCommand(append([]string{r.tool}, spelling.Words(input.Example(), input)...)...))
	}
	return call, err
}

func (a runArgument) parse(ctx context.Context, source *args.Source, input schema.Schema) (args.Arg, error) {
	switch {
	case a.Key != "" && !utf8.ValidString(a.Text):
		return a.Arg, fmt.Errorf("the value of %s is not UTF-8 text, which is all that JSON can carry", spelling.Flag(a.Key, input))
	case a.Key != "":
		return a.Arg, nil
	case !strings.ContainsAny(a.word, "=@"):
		return a.Arg, fmt.Errorf("%.80q follows no flag; write --ARGUMENT VALUE, and repeat the flag for each value of an array", secret.Words(a.word))
	}
	list, err := wait.Do(ctx, func() ([]args.Arg, error) { return source.Parse([]string{a.word}) })
	if err != nil {
		return a.Arg, err
	}
	key, err := spelling.Key(list[0].Key, input)
	list[0].Key = cmp.Or(key, list[0].Key)
	return list[0], err
}

func (r *runner) unknownFlag(name string, input schema.Schema) error {
	var known []string
	for _, line := range input.Outline() {
		known = append(known, spelling.Flag(line.Name, input)[2:])
	}
	for _, flag := range r.head.command().VisibleFlags() {
		if man.Describe(flag).Heading != man.LoginFlags {
			known = append(known, flag.Names()[0])
		}
	}
	if nearest := suggest.Nearest(name, known); nearest != "" {
		return fault.Usage.Errorf("unknown flag --%s; did you mean --%s?", name, nearest)
	}
	return fault.Usage.Errorf(`unknown flag --%s; see "%s"`, name, r.shellCommand(r.tool, "-h"))
}
