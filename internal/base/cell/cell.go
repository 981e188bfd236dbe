// Package cell keeps a spreadsheet from evaluating the text of a cell, in a way that can be undone.
package cell

import (
	"encoding/json"
	"strings"
	"unicode/utf8"
)

// Escape puts an apostrophe in front of a text that a spreadsheet would evaluate, or that Unescape would change.
// A negative number is left as it is, since it stays that number.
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
