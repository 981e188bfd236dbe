package search

import (
	"slices"
	"strings"

	"github.com/kljensen/snowball/english"
)

// These are the weights of inexact matches. An exact match has weight 1.
const (
	synonymWeight = 0.5
	partWeight    = 0.5
	typoWeight    = 0.6
)

// These are the minimum word lengths for partial matches and typo matches. Shorter words resemble each other by chance.
const (
	minPart = 4
	minTypo = 5
)

// maxTerms limits how many words of a query are used.
const maxTerms = 128

// A term is a word of the query.
type term struct {
	word, stem string
	synonyms   []string
	isUnspaced bool
}

// termsOf splits a query into terms. It drops stop words, unless the query has no other words.
func termsOf(query string) []term {
	var terms, filler []term
	eachWord(query, func(word string) {
		word, into := strings.ToLower(word), &terms
		if isFiller(word) {
			into = &filler
		}
		if stem := english.Stem(word, true); len(*into) < maxTerms && !slices.ContainsFunc(*into, func(t term) bool { return t.stem == stem }) {
			*into = append(*into, term{word, stem, stemsLike(stem), classOf([]rune(word)[0]) == unspaced})
		}
	})
	if terms == nil {
		return filler
	}
	return terms
}

// likeness scores a word against the term, from 1 if they have the same stem down to 0 if they are unrelated.
func (t term) likeness(word string) float64 {
	switch {
	case mayShareStem(word, t.stem) && english.Stem(word, true) == t.stem:
		return 1
	case slices.ContainsFunc(t.synonyms, func(stem string) bool { return mayShareStem(word, stem) && english.Stem(word, true) == stem }):
		return synonymWeight
	case len(word) < minPart || t.isUnspaced:
		return 0
	case len(word) >= minTypo && len(t.word) >= minTypo && isOneSlipApart(word, t.word):
		return typoWeight
	case len(t.stem) >= minPart && strings.Contains(word, t.stem),
		len(word) >= minPart && (strings.HasPrefix(t.word, word) || strings.HasSuffix(t.word, word)),
		sharedStart(word, t.word) > minPart+1:
		return partWeight
	default:
		return 0
	}
}

// mayShareStem is a cheap prefix test that avoids running the stemmer on most words. It works because stemming changes only a word's ending.
func mayShareStem(word, stem string) bool {
	return sharedStart(word, stem) >= max(len(stem)-2, 1)
}

func sharedStart(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// isOneSlipApart reports whether two words differ by one typo: a missing, extra or wrong letter, or two swapped letters.
// The first letters must match.
func isOneSlipApart(a, b string) bool {
	n := sharedStart(a, b)
	if a, b = a[n:], b[n:]; n == 0 || a == "" || b == "" {
		return false
	}
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] && a[2:] == b[2:]
	return swapped || a[1:] == b || a == b[1:] || a[1:] == b[1:]
}
