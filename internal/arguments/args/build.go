package args

import (
	"fmt"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/wire/rawjson"
)

// Build returns base with the arguments in list set, each converted to the type that the schema gives it.
// A value that fits none of the allowed types stays a string, so that schema.Check or the server can reject it.
func Build(base rawjson.Value, list []Arg, s schema.Schema) (rawjson.Value, error) {
	tree, err := Gather(list, s)
	if err != nil {
		return nil, err
	}
	return tree.Over(base)
}

// Gather converts arguments to the schema's types and collects them in a Tree, which can then be applied to any number of objects.
func Gather(list []Arg, s schema.Schema) (*Tree, error) {
	var tree Tree
	keys, byKey := group(list)
	for _, text := range keys {
		key, err := Locate(text, s)
		if err != nil {
			return nil, err
		}
		value, err := Value(byKey[text], key.Schema)
		if err == nil {
			err = tree.Set(key, value)
		}
		if err != nil {
			return nil, err
		}
	}
	return &tree, nil
}

// Flat is like Build, but uses no schema and does not treat dots in keys as nesting.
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

// Value combines all the words that have the same key into one JSON value. Several words need an array schema.
func Value(words []Arg, s schema.Schema) (rawjson.Value, error) {
	first := words[0]
	if len(words) == 1 {
		value := first.typed(s)
		if first.isJSON || !s.SaysArray() || value.Present() && s.MatchesType(value) {
			return value, nil
		}
	}
	if !s.SaysArray() {
		return nil, fmt.Errorf("argument %q is given %d times, but is not known to be an array; use %s:=JSON to send one",
			first.Key, len(words), first.Key)
	}
	elements := make([]rawjson.Value, len(words))
	for i, word := range words {
		elements[i] = word.typed(s.Element(i))
	}
	return rawjson.ArrayOf(elements...), nil
}

// typed converts a word to JSON. The text stays a string if the schema accepts that, and is otherwise tried as a JSON literal.
// It is never parsed as an array, because each word is one element.
func (a Arg) typed(s schema.Schema) rawjson.Value {
	if a.Value != nil {
		return a.Value
	}
	text := rawjson.Quote(a.Text)
	literal, err := rawjson.Parse([]byte(a.Text))
	if err != nil || s.MatchesType(text) || len(literal) != len(a.Text) || literal.Kind() == rawjson.String || literal.Kind() == rawjson.Array {
		return text
	}
	if s.Allows(literal.Kind()) {
		return literal.OneLine()
	}
	return text
}
