package script

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mcpq/internal/base/suggest"
	"mcpq/internal/wire/rawjson"
)

// A pattern is text with {placeholders}. It is parsed once, when the manifest is read, so a value that looks like a placeholder is never expanded.
type pattern []piece

// A piece is literal text and the placeholder that follows it, if any.
type piece struct{ literal, name string }

var braces = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{\{[^{}\s]+\}\}|\$?\{[^{}\s]+\}`) })

// parsePattern treats only the given names as placeholders, so awk's {print} and the shell's ${name} stay literal. {{name}} is a literal {name}.
func parsePattern(text string, names []string) (pattern, error) {
	var p pattern
	literal, done := "", 0
	for _, at := range braces().FindAllStringIndex(text, -1) {
		match := text[at[0]:at[1]]
		literal, done = literal+text[done:at[0]], at[1]
		name := strings.Trim(match, "{}")
		known, near := slices.Contains(names, name), suggest.Nearest(name, names)
		switch doubled := strings.HasPrefix(match, "{{"); {
		case match[0] == '$', near == "" && !known, strings.ContainsAny(name, `"':.,`) && !known:
			literal += match
		case doubled:
			literal += "{" + name + "}"
		case known:
			p, literal = append(p, piece{literal, name}), ""
		default:
			return nil, fmt.Errorf("%s is not a declared argument; did you mean {%s}? For the literal text, write {%s}", match, near, match)
		}
	}
	return append(p, piece{literal: literal + text[done:]}), nil
}

func (p pattern) names() []string {
	var names []string
	for _, piece := range p[:len(p)-1] {
		names = append(names, piece.name)
	}
	return names
}

// text fills in the pattern. A missing argument becomes an empty string.
func (p pattern) text(arguments rawjson.Value) string { return p.fill(arguments.Get) }

func (p pattern) fill(get func(path ...string) rawjson.Value) string {
	var text strings.Builder
	for _, piece := range p {
		if text.WriteString(piece.literal); piece.name != "" {
			text.WriteString(get(piece.name).Or(nil).Display())
		}
	}
	return text.String()
}

// words fills in the pattern as command-line words. It returns no word if an argument is missing, and one word
// per element if an argument is an array.
func (p pattern) words(arguments rawjson.Value) ([]string, error) {
	array := ""
	for _, name := range p.names() {
		switch value := arguments.Get(name); {
		case !value.Present():
			return nil, nil
		case value.Kind() == rawjson.Array && array != "" && array != name:
			return nil, fmt.Errorf("arguments %q and %q are both arrays, but one word of the command can expand only one array", array, name)
		case value.Kind() == rawjson.Array:
			array = name
		}
	}
	if array == "" {
		return []string{p.text(arguments)}, nil
	}
	var words []string
	rest := arguments.Without(array)
	for element := range arguments.Get(array).Elements() {
		words = append(words, p.fill(func(path ...string) rawjson.Value { return rest.Get(path...).Or(element) }))
	}
	return words, nil
}
