// Package schemadoc knows the structure of a JSON Schema document: which keywords hold schemas, and where a reference leads.
// What a schema allows is for the packages above it. They all go through here, so that none takes a property's name, or
// the text of a description or a default, for a keyword.
package schemadoc

import (
	"slices"
	"strconv"
	"strings"

	"mcpq/internal/wire/rawjson"
)

// A Holding is the way in which a keyword holds schemas.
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

// IsTypeName reports a name that "type" may have.
func IsTypeName(name string) bool {
	return slices.Contains([]string{"string", "integer", "number", "boolean", "array", "object", "null"}, name)
}

// A Step leads from a schema to one that is directly within it.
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

// MapInner returns a schema with each one that is directly within it replaced. If none changes, that is the schema itself.
func MapInner(schema rawjson.Value, replace func(Step, rawjson.Value) rawjson.Value) rawjson.Value {
	return schema.MapMembers(func(key, value rawjson.Value) rawjson.Value {
		keyword := key.Text()
		switch holds := HoldingOf(keyword); {
		case holds == Map:
			return value.MapMembers(func(name, inner rawjson.Value) rawjson.Value {
				if keyword == "dependencies" && inner.Kind() == rawjson.Array { // That lists names.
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

// EachInner calls visit for each schema that is directly within one.
func EachInner(schema rawjson.Value, visit func(Step, rawjson.Value)) {
	MapInner(schema, func(step Step, inner rawjson.Value) rawjson.Value {
		visit(step, inner)
		return inner
	})
}

// Rewrite returns a schema in which change has been applied to each schema, the innermost first.
func Rewrite(schema rawjson.Value, change func(rawjson.Value) rawjson.Value) rawjson.Value {
	return change(MapInner(schema, func(_ Step, inner rawjson.Value) rawjson.Value { return Rewrite(inner, change) }))
}
