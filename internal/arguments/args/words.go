package args

// This file is the inverse of parsing: it converts a JSON value into command-line words.

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/wire/rawjson"
)

// maxWordsPerKey limits the words for one argument. An argument that needs more, such as a long array, becomes one k:=JSON word.
const maxWordsPerKey = 24

// Words returns command-line words that produce the given object of arguments.
func Words(object rawjson.Value, s schema.Schema) (words []string) {
	for name, value := range object.Members() {
		only := rawjson.NewObject().With(name.Text(), value)
		switch plain, whole := WordsAt(name.Text(), value, s.Property(name.Text())), []string{jsonWord(name.Text(), value)}; {
		case len(plain) <= maxWordsPerKey && roundTrips(plain, only, s):
			words = append(words, plain...)
		case roundTrips(whole, only, s):
			words = append(words, whole...)
		default: // This key cannot be written as a word, so the whole object is passed as JSON.
			return []string{"--args", string(object.Compact())}
		}
	}
	return words
}

// ArePlain reports whether the words are all plain values: none looks like a flag, and none reads a file.
func ArePlain(words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool {
		_, operator, _ := split(word)
		return word[0] == '-' || strings.Contains(operator, "@")
	})
}

func roundTrips(words []string, want rawjson.Value, s schema.Schema) bool {
	if !ArePlain(words) {
		return false
	}
	list, err := new(Source).Parse(words)
	if err != nil {
		return false
	}
	got, err := Build(nil, list, s)
	return err == nil && bytes.Equal(got.Compact(), want.Compact())
}

// WordsAt returns the simplest words that set key to value, where s is the value's schema.
// Unlike Words, it does not check that the words parse back correctly, so it may be wrong for keys with special characters.
func WordsAt(key string, value rawjson.Value, s schema.Schema) (words []string) {
	switch value.Kind() {
	case rawjson.Object:
		for name, member := range value.Members() {
			words = append(words, WordsAt(key+"."+name.Text(), member, s.Property(name.Text()))...)
		}
	case rawjson.Array:
		words = elementWords(key, slices.Collect(value.Elements()), s)
	default:
		typed, _ := Value([]Arg{{Text: value.Display()}}, s) // Value cannot fail for a single word.
		if text := value.Display(); typed.Kind() == value.Kind() && !strings.ContainsFunc(text, unicode.IsControl) {
			words = []string{key + "=" + text}
		}
	}
	if words == nil {
		return []string{jsonWord(key, value)}
	}
	return words
}

func elementWords(key string, elements []rawjson.Value, s schema.Schema) (words []string) {
	if !s.SaysArray() {
		return nil
	}
	isFlat := !s.Allows(rawjson.String) && !slices.ContainsFunc(elements, func(v rawjson.Value) bool {
		return v.Kind() != rawjson.String && v.Kind() != rawjson.Number || strings.ContainsFunc(v.Text(), unicode.IsControl)
	})
	for i, element := range elements {
		if isFlat && s.Element(i).Allows(rawjson.String) == (element.Kind() == rawjson.String) {
			words = append(words, key+"="+element.Display())
		} else {
			words = append(words, WordsAt(fmt.Sprintf("%s[%d]", key, i), element, s.Element(i))...)
		}
	}
	return words
}

func jsonWord(key string, value rawjson.Value) string { return key + ":=" + string(value.Compact()) }
