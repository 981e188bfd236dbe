// Package schemadoc knows the structure of a JSON Schema document: which keywords hold subschemas, and where a reference leads. Validation
// belongs in higher packages. They all walk schemas through this one, so that none mistakes a property's name, or the content of a description
// or a default, for a keyword.
package schemadoc

import (
	"slices"
	"strconv"
	"strings"

	"mcpq/internal/wire/rawjson"
)

// A Holding says whether a keyword's value is one subschema, a list of subschemas or a map of them.
type Holding int

// The holdings. A keyword that is unknown holds none.
const (
	None Holding = iota
	One
	List
	Map
)

// HoldingOf returns how a keyword holds schemas, in any draft from 4 to 2020-12.
func HoldingOf(keyword string) Holding {
	switch keyword {
	case "items", "additionalItems", "additionalProperties", "unevaluatedProperties", "unevaluatedItems",
		"propertyNames", "contains", "contentSchema", "not", "if", "then", "else":
		return One
	case "anyOf", "oneOf", "allOf", "prefixItems":
		return List
	case "properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies":
		return Map
	default:
		return None
	}
}

// IsTypeName reports whether name is a valid value of "type".
func IsTypeName(name string) bool {
	return slices.Contains([]string{"string", "integer", "number", "boolean", "array", "object", "null"}, name)
}

// A Step leads from a schema to one of its direct subschemas.
type Step struct {
	Keyword string
	// Name is the key or the index under the keyword, if HasName is set.
	Name    string
	HasName bool
}

// String returns the step as a part of a JSON Pointer.
func (s Step) String() string {
	if !s.HasName {
		return "/" + s.Keyword
	}
	return "/" + s.Keyword + "/" + strings.ReplaceAll(strings.ReplaceAll(s.Name, "~", "~0"), "/", "~1")
}

// MapInner applies replace to each direct subschema. If nothing changes, it returns schema itself.
func MapInner(schema rawjson.Value, replace func(Step, rawjson.Value) rawjson.Value) rawjson.Value {
	return schema.MapMembers(func(key, value rawjson.Value) rawjson.Value {
		keyword := key.Text()
		switch holds := HoldingOf(keyword); {
		case holds == Map:
			return value.MapMembers(func(name, inner rawjson.Value) rawjson.Value {
				if keyword == "dependencies" && inner.Kind() == rawjson.Array { // An array here lists property names.
					return inner
				}
				return replace(Step{keyword, name.Text(), true}, inner)
			})
		case holds == List, keyword == "items" && value.Kind() == rawjson.Array:
			return value.MapElements(func(i int, inner rawjson.Value) rawjson.Value {
				return replace(Step{keyword, strconv.Itoa(i), true}, inner)
			})
		case holds == One:
			return replace(Step{Keyword: keyword}, value)
		default:
			return value
		}
	})
}

// EachInner calls visit for each direct subschema.
func EachInner(schema rawjson.Value, visit func(Step, rawjson.Value)) {
	MapInner(schema, func(step Step, inner rawjson.Value) rawjson.Value {
		visit(step, inner)
		return inner
	})
}

// Rewrite applies change to a schema and to all its subschemas, innermost first.
func Rewrite(schema rawjson.Value, change func(rawjson.Value) rawjson.Value) rawjson.Value {
	return change(MapInner(schema, func(_ Step, inner rawjson.Value) rawjson.Value { return Rewrite(inner, change) }))
}
