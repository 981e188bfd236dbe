package config

import (
	"bytes"
	"regexp"
	"strings"
)

// This file builds values in the syntax of mcpq's own file, where ${NAME} is a variable and $${ is a literal ${.

// Literal escapes text so that expanding it gives the same text back.
func Literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// Join concatenates values so that a trailing $ in one cannot combine with the next to create or escape a variable.
func Join(values ...string) string {
	var joined []byte
	for _, value := range values {
		if rest := bytes.TrimRight(joined, "$"); len(rest) < len(joined) && (strings.HasPrefix(value, "{") || strings.HasPrefix(value, "${")) {
			joined = append(rest, "${:-"+string(joined[len(rest):])+"}"...) // Write them as a nameless variable's default.
		}
		joined = append(joined, value...)
	}
	return string(joined)
}

// Substitute replaces each match of pattern in text with the result of replace, and escapes the rest with Literal. The replace
// function receives the match and its groups.
func Substitute(text string, pattern *regexp.Regexp, replace func(match []string) string) string {
	literals, parts := pattern.Split(text, -1), []string{}
	for i, match := range pattern.FindAllStringSubmatch(text, -1) {
		parts = append(parts, Literal(literals[i]), replace(match))
	}
	return Join(append(parts, Literal(literals[len(literals)-1]))...)
}
