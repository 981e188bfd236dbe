// Package cell escapes text so that a spreadsheet does not evaluate it as a formula. The escaping is reversible.
package cell

import (
	"encoding/json"
	"strings"
	"unicode/utf8"
)

// Escape prefixes an apostrophe to text that a spreadsheet would evaluate, or that Unescape would change. It leaves a negative
// number alone, since that evaluates to itself.
func Escape(text string) string {
	if needsEscape(text) {
		return "'" + text
	}
	return text
}

// Unescape undoes Escape.
func Unescape(text string) string {
	if rest, found := strings.CutPrefix(text, "'"); found && needsEscape(rest) {
		return rest
	}
	return text
}

func needsEscape(text string) bool {
	text = strings.TrimLeft(text, "'")
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(text, " \"\n"))
	isNumber := first == '-' && strings.TrimSpace(text) == text && text[0] == '-' && json.Valid([]byte(text))
	return strings.ContainsRune("=+-@\t\r＝＋－＠", first) && !isNumber
}
