// Package rawjson reads and edits JSON in place, so that key order, number
// literals, escapes and unknown members all survive.
//
// Validate text once, with Parse. Reading a Value never copies it, and is safe
// on any bytes: what is absent or of another type reads as the zero value.
package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is the deepest nesting that Parse accepts; jsontext enforces it.
const MaxDepth = 10000

// ErrTooDeep reports nesting beyond MaxDepth.
var ErrTooDeep = fmt.Errorf("JSON is nested more than %d levels deep", MaxDepth)

// Value is one JSON value without surrounding space. Nil means absent.
type Value []byte

// Kind is a JSON type, named as in JSON Schema.
type Kind string

// The kinds of value.
const (
	Absent  Kind = ""
	Null    Kind = "null"
	Boolean Kind = "boolean"
	Number  Kind = "number"
	String  Kind = "string"
	Array   Kind = "array"
	Object  Kind = "object"
)

// lenient returns options that accept duplicate names and invalid UTF-8, which real peers send, and that preserve strings as they were sent.
func lenient() jsontext.Options {
	return json.JoinOptions(
		jsontext.AllowDuplicateNames(true),
		jsontext.AllowInvalidUTF8(true),
		jsontext.PreserveRawStrings(true),
	)
}

// Decoder returns a decoder that reads the value in one pass, however deeply it is nested.
func (v Value) Decoder() *jsontext.Decoder { return jsontext.NewDecoder(bytes.NewBuffer(v), lenient()) }

// Parse checks that text is exactly one JSON value. The result shares text's memory.
func Parse(text []byte) (Value, error) {
	if jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return bytes.TrimSpace(text), nil
	}
	return nil, explain(text)
}

func explain(text []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), lenient())
	for {
		_, err := decoder.ReadToken()
		syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
		switch {
		case errors.Is(err, io.EOF):
			return errors.New("invalid JSON: no value")
		case err != nil && decoder.StackDepth() >= MaxDepth:
			return ErrTooDeep
		case isSyntax:
			return fmt.Errorf("invalid JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
		case err != nil:
			return fmt.Errorf("invalid JSON: %w", err)
		case decoder.StackDepth() == 0:
			return fmt.Errorf("invalid JSON at byte %d: text after the value", decoder.InputOffset())
		}
	}
}

// Encode encodes a Go value.
func Encode(v any) (Value, error) { return json.Marshal(v, lenient(), json.Deterministic(true)) }

// Of encodes one of the program's own values. It panics on a type that JSON
// cannot express, which is a bug in the caller.
func Of(v any) Value {
	text, err := Encode(v)
	if err != nil {
		panic(err)
	}
	return text
}

// Decode fills the Go value that into points to.
func (v Value) Decode(into any) error {
	return json.Unmarshal(v, into, lenient())
}

// DecodeStrictly is Decode, but refuses duplicate names and invalid UTF-8.
func (v Value) DecodeStrictly(into any) error { return json.Unmarshal(v, into) }

// MarshalJSON lets a Value be a field of an encoded struct.
func (v Value) MarshalJSON() ([]byte, error) {
	return v.Or(Value("null")), nil
}

// UnmarshalJSON lets a Value be a field of a decoded struct.
func (v *Value) UnmarshalJSON(text []byte) error {
	*v = bytes.Clone(text)
	return nil
}

// Kind returns the value's type.
func (v Value) Kind() Kind {
	if len(v) == 0 {
		return Absent
	}
	switch v[0] {
	case '{':
		return Object
	case '[':
		return Array
	case '"':
		return String
	case 't', 'f':
		return Boolean
	case 'n':
		return Null
	default:
		return Number
	}
}

// Present reports whether the value is neither absent nor null.
func (v Value) Present() bool { return v.Kind() != Absent && v.Kind() != Null }

// Or returns v if it is present, and otherwise fallback.
func (v Value) Or(fallback Value) Value {
	if v.Present() {
		return v
	}
	return fallback
}

// True reports whether the value is the literal true.
func (v Value) True() bool { return string(v) == "true" }

// Float returns a number's nearest float64.
func (v Value) Float() float64 {
	if v.Kind() != Number {
		return 0
	}
	f, _ := strconv.ParseFloat(string(v), 64)
	return f
}

// Get follows a path of member names. Of duplicate names the last counts, as
// it does for most parsers.
func (v Value) Get(path ...string) Value {
	for _, name := range path {
		var found Value
		for key, member := range v.Members() {
			if key.Is(name) {
				found = member
			}
		}
		v = found
	}
	return v
}

// Members yields an object's names, still quoted, and values, in order.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(name, value Value) bool) {
		if v.Kind() != Object {
			return
		}
		for at := 1; ; {
			var name, value Value
			if name, at = v.next(at); name == nil {
				return
			}
			if value, at = v.next(at); value == nil || !yield(name, value) {
				return
			}
		}
	}
}

// Elements yields an array's values in order.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind() != Array {
			return
		}
		for element, at := v.next(1); element != nil; element, at = v.next(at) {
			if !yield(element) {
				return
			}
		}
	}
}

// Strings returns the text of an array's elements.
func (v Value) Strings() []string {
	var texts []string
	for element := range v.Elements() {
		texts = append(texts, element.Text())
	}
	return texts
}

// Names returns an object's member names.
func (v Value) Names() []string {
	var names []string
	for name := range v.Members() {
		names = append(names, name.Text())
	}
	return names
}

// OneLine returns v without line breaks. A value that has none is returned as it is.
func (v Value) OneLine() Value {
	if bytes.IndexByte(v, '\n') < 0 && bytes.IndexByte(v, '\r') < 0 {
		return v
	}
	return v.Compact()
}

// Compact returns v without space between its tokens.
func (v Value) Compact() Value { return v.format() }

// Indented returns v laid out for reading.
func (v Value) Indented() Value { return v.format(jsontext.WithIndent("  ")) }

func (v Value) format(layout ...jsontext.Options) Value {
	formatted, err := jsontext.AppendFormat(make([]byte, 0, len(v)), v, append(layout, lenient())...)
	if err != nil {
		return v
	}
	return formatted
}
