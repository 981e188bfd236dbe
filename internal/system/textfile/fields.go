package textfile

// This file strictly decodes the objects of mcpq's own file formats, and adds line numbers to errors.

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

// misplaced is an error together with the JSON value in the file at which it occurred.
type misplaced struct {
	error
	at rawjson.Value
}

// At attaches a position to an error, unless it already has one. The position is a value read from the file.
func At(place rawjson.Value, mistake error) error {
	if _, placed := errors.AsType[misplaced](mistake); placed || mistake == nil {
		return mistake
	}
	return misplaced{mistake, place}
}

// Locate prefixes an error with the file's path and the line number. The root argument must be the result of JSON(text). An
// error without a position from At is reported at root.
func Locate(path string, text []byte, root rawjson.Value, mistake error) error {
	placed, _ := errors.AsType[misplaced](At(root, mistake)) // At guarantees a match.
	return fmt.Errorf("%s: line %d: %w", path, lineOf(text, root, placed.at), mistake)
}

// A Shaped is a field type that describes the value it expects, for the error messages of DecodeFields.
type Shaped interface{ Shape() string }

// DecodeFields decodes object into the struct that spec points to, one member at a time, so that each error has a position. It
// rejects unknown keys, because a mistyped limit must not silently mean no limit. It skips the keys in read, which the caller
// decodes itself.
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
