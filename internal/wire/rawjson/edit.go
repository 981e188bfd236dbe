package rawjson

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

// NewObject returns an object with no members.
func NewObject() Value { return Value("{}") }

// Int encodes an integer.
func Int(n int64) Value { return strconv.AppendInt(nil, n, 10) }

// Bool encodes a boolean.
func Bool(b bool) Value { return strconv.AppendBool(nil, b) }

// ArrayOf joins values into an array.
func ArrayOf(elements ...Value) Value {
	size := len("[]") + len(elements)
	for _, element := range elements {
		size += len(element)
	}
	array := append(make(Value, 0, size), '[')
	for i, element := range elements {
		if i > 0 {
			array = append(array, ',')
		}
		array = append(array, element...)
	}
	return append(array, ']')
}

// With returns a copy of the object in which name has the given value, in its
// old place or else at the end. A nil value changes nothing, and anything but
// an object counts as an empty one.
func (v Value) With(name string, value Value) Value {
	if value == nil {
		return v
	}
	if v.Kind() != Object {
		v = NewObject()
	}
	var edited Value
	copied, empty := 0, true
	for key, old := range v.Members() {
		empty = false
		if key.Is(name) {
			start := v.OffsetOf(old)
			edited = slices.Grow(edited, len(v)-copied-len(old)+len(value))
			edited = append(append(edited, v[copied:start]...), value...)
			copied = start + len(old)
		}
	}
	if edited != nil {
		return append(edited, v[copied:]...)
	}
	comma := Value(",")
	if empty {
		comma = nil
	}
	return slices.Concat(v[:len(v)-1], comma, Quote(name), Value(":"), value, Value("}"))
}

// WithText is With for a string.
func (v Value) WithText(name, text string) Value { return v.With(name, Quote(text)) }

// WithDefault is With, unless name is already present.
func (v Value) WithDefault(name string, value Value) Value {
	if v.Get(name).Present() {
		return v
	}
	return v.With(name, value)
}

// WithPath is With for a nested member. It creates the objects on the way.
func (v Value) WithPath(value Value, path ...string) Value {
	if len(path) == 0 || value == nil {
		return value.orIfNil(v)
	}
	return v.With(path[0], v.Get(path[0]).WithPath(value, path[1:]...))
}

func (v Value) orIfNil(fallback Value) Value {
	if v == nil {
		return fallback
	}
	return v
}

// Without returns the object without the named members.
func (v Value) Without(names ...string) Value {
	if !slices.ContainsFunc(names, func(name string) bool { return v.Get(name) != nil }) {
		return v
	}
	kept := append(make(Value, 0, len(v)), '{')
	for key, value := range v.Members() {
		if slices.ContainsFunc(names, key.Is) {
			continue
		}
		if len(kept) > 1 {
			kept = append(kept, ',')
		}
		kept = append(append(append(kept, key...), ':'), value...)
	}
	return append(kept, '}')
}

// Renamed moves a member, if there is one, to a new name.
func (v Value) Renamed(from, to string) Value {
	return v.Without(from).With(to, v.Get(from))
}

// MapScalars returns v with each string, number and literal replaced. Names stay as they are.
func (v Value) MapScalars(replace func(Value) Value) Value {
	mapped := make(Value, 0, len(v))
	for at := 0; at < len(v); {
		if isSeparator(v[at]) || strings.IndexByte("{}[]", v[at]) >= 0 {
			mapped = append(mapped, v[at])
			at++
			continue
		}
		token := v[at:v.endOfValue(at)]
		if at += len(token); !bytes.HasPrefix(bytes.TrimSpace(v[at:]), []byte(":")) {
			token = replace(token)
		}
		mapped = append(mapped, token...)
	}
	return mapped
}

// Filtered returns the array with only the elements that keep accepts. If it
// accepts them all, that is v itself.
func (v Value) Filtered(keep func(Value) bool) Value {
	all := slices.Collect(v.Elements())
	count := len(all)
	kept := slices.DeleteFunc(all, func(element Value) bool { return !keep(element) })
	if len(kept) == count {
		return v
	}
	return ArrayOf(kept...)
}

// MapMembers returns the object with each member's value replaced. Every other byte stays, and if nothing changes, the result is v itself.
func (v Value) MapMembers(replace func(name, value Value) Value) Value {
	s := splicer{old: v}
	for name, value := range v.Members() {
		s.replace(value, replace(name, value))
	}
	return s.result()
}

// MapElements is MapMembers for an array.
func (v Value) MapElements(replace func(index int, element Value) Value) Value {
	s, i := splicer{old: v}, 0
	for element := range v.Elements() {
		s.replace(element, replace(i, element))
		i++
	}
	return s.result()
}

// A splicer replaces parts of a value, from the first to the last.
type splicer struct {
	old, edited Value
	copied      int
}

func (s *splicer) replace(part, with Value) {
	if !bytes.Equal(part, with) {
		at := s.old.OffsetOf(part)
		s.edited, s.copied = append(append(s.edited, s.old[s.copied:at]...), with...), at+len(part)
	}
}

func (s *splicer) result() Value {
	if s.edited == nil {
		return s.old
	}
	return append(s.edited, s.old[s.copied:]...)
}
