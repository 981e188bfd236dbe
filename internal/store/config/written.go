package config

import (
	"bytes"
	"regexp"
	"strings"
)

// This file builds values in the syntax of mcpq's own file, where ${NAME} is a variable and $${ is a literal ${.

// Literal returns what an entry must say for a text to stay as it is.
func Literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// Join joins values so that no variable arises, or is lost, where two of them meet.
func Join(values ...string) string {
	var joined []byte
	for _, value := range values {
		if rest := bytes.TrimRight(joined, "$"); len(rest) < len(joined) && (strings.HasPrefix(value, "{") || strings.HasPrefix(value, "${")) {
			joined = append(rest, "${:-"+string(joined[len(rest):])+"}"...) // The dollar signs become the default of a variable without a name.
		}
		joined = append(joined, value...)
	}
	return string(joined)
}

// Substitute returns a text as a value, with what replace returns for each match of a pattern. Replace is given the match and its groups.
func Substitute(text string, pattern *regexp.Regexp, replace func(match []string) string) string {
	literals, parts := pattern.Split(text, -1), []string{}
	for i, match := range pattern.FindAllStringSubmatch(text, -1) {
		parts = append(parts, Literal(literals[i]), replace(match))
	}
	return Join(append(parts, Literal(literals[len(literals)-1]))...)
}
