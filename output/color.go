package output

import (
	"regexp"
	"strings"
)

const (
	bold  = "\x1b[1m"
	blue  = "\x1b[1;34m"
	green = "\x1b[32m"
	reset = "\x1b[0m"
)

// colorJSON colours the names and strings of indented JSON, as jq does.
func colorJSON(text string) string {
	return regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`).ReplaceAllStringFunc(text, func(token string) string {
		if name, isName := strings.CutSuffix(token, ":"); isName {
			return blue + name + reset + ":"
		}
		return green + token + reset
	})
}
