package output

// This file remembers the order of the server's keys, which gojq's maps do not keep.

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
)

// A keyOrder records the order of object keys during one run of a filter. A nil keyOrder records nothing, and sorts the keys.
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

// record notes the order of a decoded object's keys.
func (o *keyOrder) record(d decodedObject) {
	if o != nil {
		o.byObject[reflect.ValueOf(d.object).Pointer()] = d
	}
}

// see notes that a key has appeared in the input.
func (o *keyOrder) see(key string) {
	if o != nil {
		o.firstSeen[key] = cmp.Or(o.firstSeen[key], len(o.firstSeen)+1)
	}
}

// keys returns an object's keys in their original order. For an object that the filter created, the keys come in order of first
// appearance in the input, and new keys follow in sorted order.
func (o *keyOrder) keys(object map[string]any) []string {
	if o == nil {
		return slices.Sorted(maps.Keys(object))
	}
	if d, found := o.byObject[reflect.ValueOf(object).Pointer()]; found {
		return d.keys
	}
	rank := func(key string) int { return cmp.Or(o.firstSeen[key], len(o.firstSeen)+1) }
	return slices.SortedFunc(maps.Keys(object), func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })
}
