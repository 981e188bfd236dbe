package rawjson

import "reflect"

// Equal reports whether two values mean the same, whatever the order of their keys and the spelling of their numbers.
// Those are compared as float64s, which is how a peer in JavaScript holds them.
func Equal(a, b Value) bool {
	var x, y any
	return a.Decode(&x) == nil && b.Decode(&y) == nil && reflect.DeepEqual(x, y)
}
