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

// This file defines equality of JSON values. All comparisons should use it.

// Equal reports whether two values mean the same.
func Equal(a, b Value) bool {
	return bytes.Equal(a, b) || a.Kind() == b.Kind() && bytes.Equal(a.Canonical(), b.Canonical())
}

// Canonical returns the same bytes for all equivalent values, regardless of whitespace, key order, escapes and number format. Numbers are
// compared exactly, so 1 equals 1.0, and two long ids are never rounded to the same value.
func (v Value) Canonical() Value { return v.appendSorted(nil, canonicalNumber) }

// Sorted is Canonical, except that numbers keep their digits.
func (v Value) Sorted() Value { return v.appendSorted(nil, func(n Value) Value { return n }) }

func (v Value) appendSorted(text Value, number func(Value) Value) Value {
	switch v.Kind() {
	case Number:
		return append(text, number(v)...)
	case String:
		if plain := v.Text(); !strings.ContainsRune(plain, utf8.RuneError) { // U+FFFD may have replaced a lone surrogate.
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

// appendSortedObject keeps duplicate keys in their original order, since parsers differ in which one they use.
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

// canonicalNumber removes leading and trailing zeros, and uses an exponent only to avoid more than 20 zeros.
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
	case err != nil: // The exponent is too large for any real program.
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

// Exact returns a number's exact value. It returns nil if v is not a number, has too many digits, or is outside the range of a float64.
func (v Value) Exact() *big.Rat {
	const maxDigits = 400
	if v.Kind() != Number || len(v) > maxDigits {
		return nil
	}
	if size := v.Float(); math.IsInf(size, 0) || size == 0 && string(canonicalNumber(v)) != "0" {
		return nil
	}
	number, _ := new(big.Rat).SetString(string(canonicalNumber(v))) // Every JSON number is a valid Rat.
	return number
}
