package rawjson

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// This file has the one way to compare values.

// Equal reports whether two values mean the same.
func Equal(a, b Value) bool {
	return bytes.Equal(a, b) || a.Kind() == b.Kind() && bytes.Equal(a.Canonical(), b.Canonical())
}

// Canonical returns the same bytes for all values that mean the same, whatever their space, the order of their
// keys, their escapes and the spelling of their numbers. Numbers are exact, so 1 is 1.0, and no two long ids are alike.
func (v Value) Canonical() Value { return v.appendSorted(nil, canonicalNumber) }

// Sorted is Canonical, except that numbers keep their digits.
func (v Value) Sorted() Value { return v.appendSorted(nil, func(n Value) Value { return n }) }

func (v Value) appendSorted(text Value, number func(Value) Value) Value {
	switch v.Kind() {
	case Number:
		return append(text, number(v)...)
	case String:
		if plain := v.Text(); !strings.ContainsRune(plain, utf8.RuneError) { // That may stand for half a surrogate pair.
			return AppendQuote(text, plain)
		}
	case Array:
		text = append(text, '[')
		for i, element := range slices.Collect(v.Elements()) {
			text = element.appendSorted(append(text, ","[:min(i, 1)]...), number)
		}
		return append(text, ']')
	case Object:
		return v.appendSortedObject(text, number)
	default:
	}
	return append(text, v...)
}

// appendSortedObject keeps a repeated key in its order, since readers differ in which one they take.
func (v Value) appendSortedObject(text Value, number func(Value) Value) Value {
	type member struct {
		name       string
		key, value Value
	}
	var members []member
	for key, value := range v.Members() {
		members = append(members, member{key.Text(), key, value})
	}
	slices.SortStableFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
	text = append(text, '{')
	for i, m := range members {
		text = m.key.appendSorted(append(text, ","[:min(i, 1)]...), number)
		text = m.value.appendSorted(append(text, ':'), number)
	}
	return append(text, '}')
}

// canonicalNumber has no needless zero, and an exponent only in place of many zeros.
func canonicalNumber(n Value) Value {
	const mostZeros = 20
	unsigned := strings.TrimPrefix(string(n), "-")
	sign := string(n[:len(n)-len(unsigned)])
	mantissa, power, _ := strings.Cut(strings.ToLower(unsigned), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	significant := strings.TrimRight(whole+fraction, "0")
	exponent, err := strconv.ParseInt(cmp.Or(power, "0"), 10, 32)
	digits, scale := strings.TrimLeft(significant, "0"), int(exponent)+len(whole)-len(significant)
	switch point := len(digits) + scale; {
	case digits == "":
		return Value("0")
	case err != nil: // No program holds such a number.
		return n
	case scale > mostZeros, point < -mostZeros:
		return Value(sign + digits + "e" + strconv.Itoa(scale))
	case scale >= 0:
		return Value(sign + digits + strings.Repeat("0", scale))
	case point > 0:
		return Value(sign + digits[:point] + "." + digits[point:])
	default:
		return Value(sign + "0." + strings.Repeat("0", -point) + digits)
	}
}

// Exact returns a number's exact value. It returns nil for what is no number, or would take long to write out.
func (v Value) Exact() *big.Rat {
	const maxDigits = 400
	if v.Kind() != Number || len(v) > maxDigits {
		return nil
	}
	if size := v.Float(); math.IsInf(size, 0) || size == 0 && string(canonicalNumber(v)) != "0" {
		return nil
	}
	number, _ := new(big.Rat).SetString(string(canonicalNumber(v))) // Every number of JSON is one.
	return number
}
