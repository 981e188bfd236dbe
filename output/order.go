package output

// This file remembers the order of the server's keys, which gojq's maps do not keep.

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/itchyny/gojq"

	"mcpq/internal/wire/rawjson"
)

// A keyOrder records the order of object keys during one run of a filter.
type keyOrder struct {
	// byObject is keyed by the address of each decoded map. It holds a reference to the map, so that the address is not reused.
	byObject map[uintptr]decodedObject
	// firstSeen ranks each key by its first appearance in the input. It orders the keys of objects that the filter creates.
	firstSeen map[string]int
}

type decodedObject struct {
	object map[string]any
	keys   []string
}

func newKeyOrder() *keyOrder { return &keyOrder{map[uintptr]decodedObject{}, map[string]int{}} }

// decode reads the next value. Numbers are kept as literals.
func (o *keyOrder) decode(in *json.Decoder) (any, error) {
	switch token, err := in.Token(); token {
	case json.Delim('{'):
		return o.decodeObject(in)
	case json.Delim('['):
		elements := []any{}
		for err == nil && in.More() {
			elements = append(elements, nil)
			elements[len(elements)-1], err = o.decode(in)
		}
		_, end := in.Token()
		return elements, cmp.Or(err, end)
	default:
		return token, err
	}
}

func (o *keyOrder) decodeObject(in *json.Decoder) (any, error) {
	d := decodedObject{object: map[string]any{}}
	for in.More() {
		token, err := in.Token()
		key, _ := token.(string) // Unless err is set, the token is a string.
		if _, isRepeated := d.object[key]; !isRepeated {
			d.keys = append(d.keys, key)
		}
		o.firstSeen[key] = cmp.Or(o.firstSeen[key], len(o.firstSeen)+1)
		if err == nil {
			d.object[key], err = o.decode(in)
		}
		if err != nil {
			return nil, err
		}
	}
	o.byObject[reflect.ValueOf(d.object).Pointer()] = d
	_, err := in.Token()
	return d.object, err
}

// keys returns an object's keys in their original order. For an object that the filter created, the keys come in order of first
// appearance in the input, and new keys follow in sorted order.
func (o *keyOrder) keys(object map[string]any) []string {
	if d, found := o.byObject[reflect.ValueOf(object).Pointer()]; found {
		return d.keys
	}
	rank := func(key string) int { return cmp.Or(o.firstSeen[key], len(o.firstSeen)+1) }
	return slices.SortedFunc(maps.Keys(object), func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })
}

// appendJSON is gojq.Marshal with the keys in order.
func (o *keyOrder) appendJSON(text []byte, value any) []byte {
	switch value := value.(type) {
	case map[string]any:
		text = append(text, '{')
		for i, key := range o.keys(value) {
			text = o.appendJSON(append(append(append(text, ","[:min(i, 1)]...), rawjson.Quote(key)...), ':'), value[key])
		}
		return append(text, '}')
	case []any:
		text = append(text, '[')
		for i, element := range value {
			text = o.appendJSON(append(text, ","[:min(i, 1)]...), element)
		}
		return append(text, ']')
	default:
		scalar, _ := gojq.Marshal(value) // It never fails.
		return append(text, scalar...)
	}
}
