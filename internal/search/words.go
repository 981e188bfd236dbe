package search

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kljensen/snowball/english"
)

// A class is the kind of a character, for splitting text into words.
type class int

const (
	separator class = iota
	lower
	upper
	digit
	// unspaced is a character of a script that has no spaces between words, such as Chinese or Thai.
	unspaced
)

func classOf(r rune) class {
	switch {
	case 'a' <= r && r <= 'z':
		return lower
	case r == ' ':
		return separator
	default:
		return classOfRarer(r)
	}
}

// classOfRarer is a separate function so that classOf is small enough to inline.
func classOfRarer(r rune) class {
	switch {
	case unicode.IsLower(r):
		return lower
	case unicode.IsUpper(r):
		return upper
	case unicode.IsDigit(r):
		return digit
	case r < utf8.RuneSelf || !unicode.IsLetter(r) && !unicode.IsMark(r):
		return separator
	case unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar):
		return unspaced
	default:
		return lower
	}
}

// eachWord splits text at spaces, punctuation and camelCase boundaries, and calls take for each word.
// For a script without spaces, the words are each character and each pair of adjacent characters.
func eachWord(text string, take func(word string)) {
	start, lastAt, last := 0, 0, separator
	end := func(at int) {
		if last != separator && at > start {
			take(text[start:at])
		}
		start = at
	}
	for at, r := range text {
		next := classOf(r)
		switch {
		case next == last && next != unspaced:
		case last == unspaced && next == unspaced:
			take(text[lastAt : at+utf8.RuneLen(r)])
			end(at)
		case last == upper && next == lower && r != 's': // HTTPServer has two words, and URLs has one.
			end(lastAt)
		case last != next && (last != upper || next != lower):
			end(at)
		}
		lastAt, last = at, next
	}
	end(len(text))
}

// isFiller reports whether a lower-case word is a stop word, which says nothing about what the user is looking for.
func isFiller(word string) bool {
	switch word {
	case "please", "could", "would", "want", "need", "like", "help", "able", "let", "us", "also", "m", "d", "ve", "ll", "re", "hi", "hey", "thanks":
		return true
	default:
		return english.IsStopWord(word)
	}
}

// synonyms lists words that tool authors use interchangeably, one group per line.
const synonyms = `
create add new make insert generate
delete remove erase drop
update edit modify change set
get fetch retrieve read show view
search find lookup query look
run execute exec launch start
stop kill terminate cancel
save write store
send post
list enumerate
directory folder dir
image picture photo
url link
website webpage site page
repository repo
database db
document doc
email mail
information info details
calculate compute
convert transform
issue ticket bug
`

// stemsLike returns the stems of a word's synonyms.
func stemsLike(stem string) (stems []string) {
	for line := range strings.Lines(synonyms) {
		if !strings.Contains(line, stem[:max(len(stem)-1, 1)]) { // Stemming every line would take longer than the search.
			continue
		}
		words, has := strings.Fields(line), false
		for i, word := range words {
			words[i] = english.Stem(word, true)
			has = has || words[i] == stem
		}
		if has {
			stems = append(stems, words...)
		}
	}
	return stems
}
