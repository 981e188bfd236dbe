package secret

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mcpq/internal/wire/rawjson"
)

// A masker replaces some credentials in a text.
type masker struct {
	anywhere *strings.Replacer
	// words are the credentials shorter than minLength, which are masked only as whole words.
	words []string
}

// canBeMasked is false for a value that only switches something on or off, as in AUTH=none.
func canBeMasked(value string) bool {
	switch strings.ToLower(strings.TrimSpace(value)) {
	case "true", "false", "yes", "no", "on", "off", "none", "null":
		return false
	default:
		return len(value) > 1 && strings.ContainsFunc(value, isWordPart)
	}
}

func isWordPart(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func newMasker(values []string) *masker {
	var spellings []string
	for _, value := range values {
		quoted := rawjson.Quote(value)
		quoted = quoted[1 : len(quoted)-1]
		var forHTML bytes.Buffer // Servers' JSON libraries differ in what else they escape.
		json.HTMLEscape(&forHTML, quoted)
		spellings = append(spellings, value, string(quoted), forHTML.String(), strings.ReplaceAll(string(quoted), "/", `\/`), url.QueryEscape(value), url.PathEscape(value))
		for line := range strings.Lines(value) { // A log or an error may show only some lines of a key.
			if line = strings.TrimSpace(line); canBeMasked(line) {
				spellings = append(spellings, line)
			}
		}
	}
	// Sort the longest first. Otherwise a credential that starts with a shorter one would be only partly masked.
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	m := new(masker)
	var pairs []string
	for _, spelling := range slices.Compact(spellings) {
		if len(spelling) < minLength {
			m.words = append(m.words, spelling)
		} else {
			pairs = append(pairs, spelling, Mask)
		}
	}
	m.anywhere = strings.NewReplacer(pairs...)
	return m
}

func (m *masker) redact(text string) string {
	text = m.anywhere.Replace(text)
	for _, word := range m.words {
		text = maskWord(text, word, Mask)
	}
	return text
}

// maskWord replaces a word wherever no letter or digit touches it.
func maskWord(text, word, replacement string) string {
	if !strings.Contains(text, word) {
		return text
	}
	var masked strings.Builder
	copied := 0
	for from := 0; ; {
		i := strings.Index(text[from:], word)
		if i < 0 {
			return masked.String() + text[copied:]
		}
		start, end := from+i, from+i+len(word)
		before, _ := utf8.DecodeLastRuneInString(text[:start])
		after, _ := utf8.DecodeRuneInString(text[end:])
		if from = start + 1; !isWordPart(before) && !isWordPart(after) {
			masked.WriteString(text[copied:start] + replacement)
			from, copied = end, end
		}
	}
}
