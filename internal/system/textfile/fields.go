package textfile

// This file reads the objects of a file in which every key is mcpq's own.

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"mcpq/internal/base/suggest"
	"mcpq/internal/wire/rawjson"
)

// misplaced is a mistake at a known place in a file.
type misplaced struct {
	error
	at rawjson.Value
}

// At gives a mistake a place in its file, unless it has one.
func At(place rawjson.Value, mistake error) error {
	if _, placed := errors.AsType[misplaced](mistake); placed || mistake == nil {
		return mistake
	}
	return misplaced{mistake, place}
}

// Locate puts a file's name and line before a mistake in it. Root is JSON(text), and is the place of a mistake that has no other.
func Locate(path string, text []byte, root rawjson.Value, mistake error) error {
	placed, _ := errors.AsType[misplaced](At(root, mistake)) // At sees to it that there is one.
	return fmt.Errorf("%s: line %d: %w", path, lineOf(text, root, placed.at), mistake)
}

// A Shaped is the type of a field that says for itself what a file must give it.
type Shaped interface{ Shape() string }

// DecodeFields fills a struct member by member, so that a mistake has a place. An
// unknown key is refused: a mistyped limit must not pass for no limit. Read has the keys that the caller reads by itself.
func DecodeFields(object rawjson.Value, spec any, read ...string) error {
	if object.Kind() != rawjson.Object {
		return At(object, fmt.Errorf("expected an object, not %s", object.Kind()))
	}
	names, fields := fieldsOf(reflect.ValueOf(spec).Elem())
	for key, member := range object.Members() {
		if slices.Contains(read, key.Text()) {
			continue
		}
		field, known := fields[key.Text()]
		if !known {
			return At(key, fmt.Errorf("unknown key %s%s", key, suggest.Hint(key.Text(), names)))
		}
		if member.Decode(field.Addr().Interface()) != nil {
			return At(key, fmt.Errorf("%s must be %s", key, shapeOf(field.Interface())))
		}
	}
	return nil
}

func fieldsOf(spec reflect.Value) (names []string, fields map[string]reflect.Value) {
	fields = map[string]reflect.Value{}
	for _, field := range reflect.VisibleFields(spec.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names, fields[name] = append(names, name), spec.FieldByIndex(field.Index)
		}
	}
	return names, fields
}

func shapeOf(field any) string {
	switch field := field.(type) {
	case Shaped:
		return field.Shape()
	case []string:
		return "an array of strings"
	case map[string]string:
		return "an object of strings"
	case int:
		return "a whole number, with no point or quotes"
	case uint16:
		return "a number up to 65535"
	case bool:
		return "true or false"
	default:
		return "a string"
	}
}

// lineOf returns the line of text on which part begins, where root is JSON(text)
// and part was read from root.
func lineOf(text []byte, root, part rawjson.Value) int {
	return 1 + bytes.Count(text[:start(text)+root.OffsetOf(part)], []byte("\n"))
}

// start returns the offset of the value in text, which JSON has accepted.
func start(text []byte) int {
	parsed, _ := hujson.Parse(append(bytes.Clone(text), '\n')) // The text has been parsed once already.
	return parsed.StartOffset
}
