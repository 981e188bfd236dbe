package args

import (
	"fmt"
	"slices"
	"strings"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/wire/rawjson"
)

const maxKeyDepth = 64

// Build sets args in base, typed by the schema. Text that fits no type that the
// schema allows stays a string, for schema.Check or the server to refuse.
func Build(base rawjson.Value, list []Arg, s schema.Schema) (rawjson.Value, error) {
	object := base.Or(rawjson.NewObject())
	keys, byKey := group(list)
	paths := map[string]string{} // It maps each path that has been set, joined, to the key that set it.
	for _, key := range keys {
		path, property := locate(key, s)
		if len(path) > maxKeyDepth {
			return nil, fmt.Errorf("argument %.40q is nested more than %d levels deep", key, maxKeyDepth)
		}
		value, err := Value(byKey[key], property)
		if err != nil {
			return nil, err
		}
		object = object.WithPath(value, path...)
		paths[strings.Join(path, "\x00")] = key
	}
	return object, conflict(paths)
}

// Flat is Build for keys in which a dot is just a dot, and no schema.
func Flat(base rawjson.Value, list []Arg) (rawjson.Value, error) {
	keys, byKey := group(list)
	for _, key := range keys {
		value, err := Value(byKey[key], schema.New(nil))
		if err != nil {
			return nil, err
		}
		base = base.With(key, value)
	}
	return base, nil
}

func group(list []Arg) (keys []string, byKey map[string][]Arg) {
	byKey = map[string][]Arg{}
	for _, arg := range list {
		if byKey[arg.Key] == nil {
			keys = append(keys, arg.Key)
		}
		byKey[arg.Key] = append(byKey[arg.Key], arg)
	}
	return keys, byKey
}

func conflict(paths map[string]string) error {
	for path, key := range paths {
		for i := range len(path) {
			if outer, set := paths[path[:i]]; set && path[i] == 0 {
				return fmt.Errorf("arguments %q and %q both set %q", outer, key, outer)
			}
		}
	}
	return nil
}

// locate splits a key at its dots, except within names that the schema declares.
func locate(key string, s schema.Schema) (path []string, property schema.Schema) {
	parts := strings.Split(key, ".")
	if slices.Contains(parts, "") || len(parts) > maxKeyDepth && s.Declares(key) {
		parts = []string{key}
	}
	for len(parts) > 0 && len(parts) <= maxKeyDepth {
		n := len(parts)
		for n > 1 && !s.Declares(strings.Join(parts[:n], ".")) {
			n--
		}
		name := strings.Join(parts[:n], ".")
		path, parts, s = append(path, name), parts[n:], s.Property(name)
	}
	return append(path, parts...), s
}

// Value returns the value that the words for one key make up.
func Value(words []Arg, s schema.Schema) (rawjson.Value, error) {
	first := words[0]
	if len(words) == 1 {
		value := first.typed(s)
		if first.isJSON || !s.SaysArray() || value.Present() && s.Accepts(value) {
			return value, nil
		}
	}
	if !s.SaysArray() {
		return nil, fmt.Errorf("argument %q is given %d times, but is not known to be an array; use %s:=JSON to send one",
			first.Key, len(words), first.Key)
	}
	elements, items := make([]rawjson.Value, len(words)), s.Items()
	for i, word := range words {
		elements[i] = word.typed(items)
	}
	return rawjson.ArrayOf(elements...), nil
}

// typed prefers a string, then the text read as JSON. An array is never read
// from text: one word is one element.
func (a Arg) typed(s schema.Schema) rawjson.Value {
	if a.Value != nil {
		return a.Value
	}
	text := rawjson.Quote(a.Text)
	literal, err := rawjson.Parse([]byte(a.Text))
	if err != nil || s.Accepts(text) || len(literal) != len(a.Text) || literal.Kind() == rawjson.String || literal.Kind() == rawjson.Array {
		return text
	}
	if s.Allows(literal.Kind()) {
		return literal.OneLine()
	}
	return text
}

// A Doubt is a word that is sent as text, although it looks like JSON for the array that is wanted.
type Doubt struct {
	Key, Text string
	// JSON is what was probably meant.
	JSON string
}

// Doubts returns those among the words.
func Doubts(list []Arg, s schema.Schema) (doubts []Doubt) {
	for _, word := range list {
		text := strings.TrimSpace(word.Text)
		if text != "null" && !strings.HasPrefix(text, "[") {
			continue
		}
		meant, err := rawjson.Parse([]byte(text))
		if _, property := locate(word.Key, s); err == nil && property.SaysArray() && word.typed(property.Items()).Kind() == rawjson.String {
			if !property.Allows(meant.Kind()) {
				text = "[]"
			}
			doubts = append(doubts, Doubt{word.Key, word.Text, text})
		}
	}
	return doubts
}
