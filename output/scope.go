package output

import (
	"io"
	"strings"

	"github.com/itchyny/gojq"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/rawjson"
)

// This file has the variables and debugging functions that a jq filter can use.

// A Scope holds the variables of a command's filters, and the writer for jq's debug and stderr functions. The zero value has no variables.
type Scope struct {
	// Named is an object with a member for each variable that the user has given.
	Named rawjson.Value
	// Arguments is the value of $args, which is defined only if this is set when a filter is compiled. It may change between runs.
	Arguments rawjson.Value
	Stderr    io.Writer
}

// Define adds variables that are given as NAME=VALUE. With isJSON the values are parsed.
func (s *Scope) Define(flag string, variables []string, isJSON bool) (err error) {
	for _, variable := range variables {
		name, text, ok := strings.Cut(variable, "=")
		if !ok {
			return fault.Usage.Errorf("%s %q is not name=value", flag, variable)
		}
		value := rawjson.Quote(text)
		if isJSON {
			if value, err = rawjson.Parse([]byte(text)); err != nil {
				return fault.Usage.Errorf("%s %s: the value is %w; for a string, use --jq-arg", flag, name, err)
			}
		}
		s.Named = s.Named.With(name, value)
	}
	return nil
}

// variables returns the variables' names and values. The user's variables come last, so they shadow mcpq's.
func (s *Scope) variables() (names []string, values []rawjson.Value) {
	all := rawjson.NewObject().With("positional", rawjson.ArrayOf()).With("named", s.Named.Or(rawjson.NewObject()))
	names, values = []string{"$ARGS"}, []rawjson.Value{all}
	if s.Arguments != nil {
		names, values = append(names, "$args"), append(values, s.Arguments)
	}
	for name, value := range s.Named.Members() {
		names, values = append(names, "$"+name.Text()), append(values, value)
	}
	return names, values
}

// debug implements jq's debug function.
func (s *Scope) debug(input any, _ []any) any {
	line, _ := gojq.Marshal([]any{"DEBUG:", input}) // It never fails.
	s.write(append(line, '\n'))
	return input
}

// stderr implements jq's stderr function.
func (s *Scope) stderr(input any, _ []any) any {
	if text, isString := input.(string); isString {
		s.write([]byte(text))
	} else {
		encoded, _ := gojq.Marshal(input) // It never fails.
		s.write(encoded)
	}
	return input
}

func (s *Scope) write(text []byte) {
	if s.Stderr != nil {
		_, _ = s.Stderr.Write(text) // There is nowhere to report a failure.
	}
}
