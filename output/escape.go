package output

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape replaces the characters that a terminal might interpret with visible escapes. Tabs and line endings are kept.
func Escape(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '\n', r == '\t', strings.HasPrefix(text, "\r\n"):
			out.WriteRune(r)
		case r < ' ', r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case unicode.IsControl(r), reordersText(r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// reordersText reports whether r is a Unicode bidirectional embedding, override or isolate.
func reordersText(r rune) bool { return r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069 }

// OneLine folds each run of white space into one space.
func OneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// ShellWord quotes text, if need be, so that a POSIX shell reads it back unchanged.
func ShellWord(text string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("@%+=:,./_-", r)
	}
	if text != "" && !strings.ContainsFunc(text, special) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// ShellWords quotes and joins the words of a command.
func ShellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = ShellWord(word)
	}
	return strings.Join(quoted, " ")
}
