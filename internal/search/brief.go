package search

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"mcpq/internal/wire/rawjson"
)

// maxSentence is the maximum length of a first sentence, in characters.
const maxSentence = 200

// FirstSentence returns the first sentence of an item's description, or else of its title, on one line.
func FirstSentence(item rawjson.Value) string {
	text := strings.TrimSpace(strings.ToValidUTF8(item.Get("description").Or(item.Get("title")).Text(), "\uFFFD"))
	var words []string
	for line := range strings.Lines(text) {
		more := strings.Fields(line)
		if len(more) == 0 || words != nil && startsBlock(more[0]) {
			break
		}
		words = append(words, more...)
	}
	sentence := untilFullStop(strings.Join(words, " "))
	if runes := []rune(sentence); len(runes) > maxSentence {
		return string(runes[:maxSentence-1]) + "…"
	}
	return sentence
}

// startsBlock reports whether a line that starts with this word is a list item or a heading, such as a docstring's "Args:".
func startsBlock(word string) bool {
	return strings.HasSuffix(word, ":") || strings.Trim(word, "-*#") == ""
}

func untilFullStop(text string) string {
	for at, r := range text {
		sentence, rest := text[:at+utf8.RuneLen(r)], text[at+utf8.RuneLen(r):]
		next, _ := utf8.DecodeRuneInString(strings.TrimPrefix(rest, " "))
		isAbbreviation := strings.HasSuffix(sentence, "e.g.") || strings.HasSuffix(sentence, "i.e.") || unicode.IsLower(next)
		if strings.ContainsRune("。！？", r) || strings.ContainsRune(".!?", r) && strings.HasPrefix(rest, " ") && !isAbbreviation {
			return sentence
		}
	}
	return text
}
