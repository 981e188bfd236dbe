package output

// This file converts between JSON and gojq's values. Unlike encoding/json and gojq.Marshal, it keeps bytes that are not valid UTF-8.

import (
	"cmp"
	"encoding/json"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/itchyny/gojq"

	"mcpq/internal/wire/rawjson"
)

// decodeValue reads the next value. Numbers are kept as literals, so that gojq preserves their digits.
func decodeValue(in *jsontext.Decoder, order *keyOrder) (any, error) {
	switch in.PeekKind() {
	case '{':
		return decodeObject(in, order)
	case '[':
		return decodeArray(in, order)
	}
	scalar, err := in.ReadValue()
	switch value := rawjson.Value(scalar); value.Kind() {
	case rawjson.String:
		return value.Text(), err
	case rawjson.Number:
		return json.Number(value), err
	case rawjson.Boolean:
		return value.True(), err
	default:
		return nil, err
	}
}

func decodeArray(in *jsontext.Decoder, order *keyOrder) (any, error) {
	elements := []any{}
	_, err := in.ReadToken()
	for err == nil && in.PeekKind() != ']' {
		elements = append(elements, nil)
		elements[len(elements)-1], err = decodeValue(in, order)
	}
	_, end := in.ReadToken()
	return elements, cmp.Or(err, end)
}

func decodeObject(in *jsontext.Decoder, order *keyOrder) (any, error) {
	d := decodedObject{object: map[string]any{}}
	_, err := in.ReadToken()
	for err == nil && in.PeekKind() != '}' {
		var name jsontext.Value
		if name, err = in.ReadValue(); err != nil {
			break
		}
		key := rawjson.Value(name).Text()
		if _, isRepeated := d.object[key]; !isRepeated {
			d.keys = append(d.keys, key)
		}
		order.see(key)
		d.object[key], err = decodeValue(in, order)
	}
	order.record(d)
	_, end := in.ReadToken()
	return d.object, cmp.Or(err, end)
}

// appendValue encodes a value, with its keys in order.
func appendValue(text []byte, value any, order *keyOrder) []byte {
	switch value := value.(type) {
	case map[string]any:
		text = append(text, '{')
		for i, key := range order.keys(value) {
			text = appendValue(append(text, ","[:min(i, 1)]...), key, order)
			text = appendValue(append(text, ':'), value[key], order)
		}
		return append(text, '}')
	case []any:
		text = append(text, '[')
		for i, element := range value {
			text = appendValue(append(text, ","[:min(i, 1)]...), element, order)
		}
		return append(text, ']')
	case string:
		if !utf8.ValidString(value) {
			return append(text, rawjson.QuoteBytes(value)...)
		}
	}
	scalar, _ := gojq.Marshal(value) // It never fails.
	return append(text, scalar...)
}
