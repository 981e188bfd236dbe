package contract

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"mcpq/internal/wire/rawjson"
)

// A role is what a value is for, which decides whether the order of an array means anything.
type role int

const (
	asData role = iota
	asItem
	asSchema
	// asSchemas is an object or an array of schemas, each in a place of its own.
	asSchemas
	// asSet and asSchemaSet are arrays in no order.
	asSet
	asSchemaSet
)

// within returns the role of a member, or without a name that of an element.
func (r role) within(name string) role {
	switch {
	case r == asSchemas, r == asSchemaSet:
		return asSchema
	case r == asItem && (name == "inputSchema" || name == "outputSchema"):
		return asSchema
	case r == asItem && name == "arguments":
		return asSet
	case r != asSchema:
		return asData
	}
	switch name {
	case "required", "enum", "type":
		return asSet
	case "anyOf", "oneOf", "allOf":
		return asSchemaSet
	case "properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "prefixItems":
		return asSchemas
	case "", "items", "additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems",
		"propertyNames", "contains", "not", "if", "then", "else":
		return asSchema
	default:
		return asData
	}
}

// canonical sorts keys and sets, and writes each string in one way. Numbers keep their digits.
func canonical(v rawjson.Value, r role) rawjson.Value {
	if (r == asItem || r == asSchema) && pointsIntoBranches(v) {
		return rewritten(v, r, asSchemas)
	}
	return rewritten(v, r, asSchemaSet)
}

// pointsIntoBranches reports a reference by position, as some generators write, for which branches must stay in their places.
func pointsIntoBranches(v rawjson.Value) bool {
	return bytes.Contains(v, []byte("Of/")) || bytes.Contains(v, []byte(`Of\/`))
}

// rewritten gives the branches of a combination the role of branches.
func rewritten(v rawjson.Value, r, branches role) rawjson.Value {
	if r == asSchemaSet {
		r = branches
	}
	var parts [][]byte
	switch v.Kind() {
	case rawjson.String:
		if text := v.Text(); !strings.ContainsRune(text, utf8.RuneError) { // That may stand for half a surrogate pair.
			return rawjson.Quote(text)
		}
	case rawjson.Array:
		for element := range v.Elements() {
			parts = append(parts, rewritten(element, r.within(""), branches))
		}
		if r == asSet || r == asSchemaSet {
			slices.SortFunc(parts, bytes.Compare)
		}
		return slices.Concat([]byte("["), bytes.Join(parts, []byte(",")), []byte("]"))
	case rawjson.Object:
		return rewrittenObject(v, r, branches)
	default:
	}
	return v
}

// rewrittenObject keeps a repeated key in its order, since readers differ in which one they take.
func rewrittenObject(v rawjson.Value, r, branches role) rawjson.Value {
	type member struct {
		name string
		text []byte
	}
	var members []member
	for key, value := range v.Members() {
		name := key.Text()
		members = append(members, member{name, slices.Concat(rewritten(key, asData, branches), []byte(":"), rewritten(value, r.within(name), branches))})
	}
	slices.SortStableFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
	parts := make([][]byte, len(members))
	for i, m := range members {
		parts[i] = m.text
	}
	return slices.Concat([]byte("{"), bytes.Join(parts, []byte(",")), []byte("}"))
}
