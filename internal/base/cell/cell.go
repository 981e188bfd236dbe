// Package cell keeps a spreadsheet from evaluating the text of a cell, in a way that can be undone.
package cell

import (
	"encoding/json"
	"strings"
	"unicode/utf8"
)

// Guard puts an apostrophe in front of a text that a spreadsheet would evaluate, or that Unguard would change.
// A negative number is left as it is, since it stays that number.
func Guard(text string) string {
	if needsGuard(text) {
		return "'" + text
	}
	return text
}

// Unguard undoes Guard.
func Unguard(text string) string {
	if rest, found := strings.CutPrefix(text, "'"); found && needsGuard(rest) {
		return rest
	}
	return text
}

func needsGuard(text string) bool {
	text = strings.TrimLeft(text, "'")
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(text, " \"\n"))
	isNumber := first == '-' && strings.TrimSpace(text) == text && text[0] == '-' && json.Valid([]byte(text))
	return strings.ContainsRune("=+-@\t\r＝＋－＠", first) && !isNumber
}
