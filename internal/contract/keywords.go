package contract

// This file compares two schemas keyword by keyword.

import (
	"math/big"
	"slices"
	"strings"

	"mcpq/internal/wire/rawjson"
)

func everyType() []string { return []string{"array", "boolean", "null", "number", "object", "string"} }

// typesOf returns the types that a schema allows, given its type, enum and const.
func typesOf(n *node) []string {
	types := everyType()
	if n.IsFalse() {
		return nil
	} else if keyword := n.Value("type"); keyword.Kind() == rawjson.String {
		types = []string{keyword.Text()}
	} else if keyword != nil {
		types = keyword.Strings()
	}
	values, isListed := valuesOf(n)
	if !isListed {
		return types
	}
	var found []string
	for _, value := range values {
		name := string(value.Kind())
		if number := value.Exact(); number != nil && number.IsInt() {
			name = "integer"
		}
		if covers(types, name) && !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	return found
}

func typesIn(branches []branch) (types []string) {
	for _, b := range branches {
		types = append(types, b.types...)
	}
	return slices.Compact(slices.Sorted(slices.Values(types)))
}

func covers(types []string, name string) bool {
	return slices.Contains(types, name) || name == "integer" && slices.Contains(types, "number")
}

func typeNames(types []string) string {
	switch {
	case types == nil:
		return "none"
	case slices.Equal(types, everyType()):
		return "any"
	default:
		return strings.Join(types, " or ")
	}
}

// valuesOf returns the values that enum and const together allow. isListed is false if the schema has neither keyword.
func valuesOf(n *node) (values []rawjson.Value, isListed bool) {
	values = slices.Collect(n.Value("enum").Elements())
	switch only := n.Value("const"); {
	case only == nil:
		return values, n.Get("enum") != nil
	case n.Get("enum") == nil || slices.ContainsFunc(values, func(v rawjson.Value) bool { return rawjson.Equal(v, only) }):
		return []rawjson.Value{only}, true
	default:
		return nil, true
	}
}

// subjectOf returns the type that a keyword constrains, such as "string" for maxLength, or "" if the keyword is not specific to one type.
func subjectOf(keyword string) string {
	switch keyword {
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf":
		return "number"
	case "minLength", "maxLength", "pattern":
		return "string"
	case "minItems", "maxItems", "uniqueItems", "items":
		return "array"
	case "minProperties", "maxProperties", "properties", "required", "additionalProperties":
		return "object"
	default:
		return ""
	}
}

// compareKeywords compares a branch of the narrow schema with the wide schema. The branch must have exactly one type.
func (c *comparison) compareKeywords(path string, narrow branch, wide *node) {
	name := narrow.types[0]
	c.compareValues(path, narrow, wide)
	for _, keyword := range keysOfBoth(narrow.Members(), wide.Members()) {
		subject := subjectOf(keyword)
		switch {
		case isAnnotation(keyword), isStorage(keyword), subject != "" && !covers([]string{subject}, name):
		case slices.Contains([]string{"type", "enum", "const", "items", "properties", "required", "additionalProperties"}, keyword):
		case keyword == "$ref" && !same(narrow.Target(), wide.Target(), map[pair]bool{}),
			keyword != "$ref" && !same(narrow.Get(keyword), wide.Get(keyword), map[pair]bool{}):
			c.reportKeyword(classOf(keyword, narrow.node, wide), path, keyword, narrow.node, wide)
		}
	}
	switch isEntangled := entangles(narrow.node) || entangles(wide); {
	case isEntangled && !same(narrow.node, wide, map[pair]bool{}):
		c.report(Notice, path, "it has changed, and has keywords that depend on each other")
	case isEntangled:
	case name == "array":
		c.compare(path+"[]", narrow.Get("items"), wide.Get("items"))
	}
	if name == "object" {
		c.compareProperties(path, narrow.node, wide)
	}
}

// entangles reports whether a schema has keywords whose effect depends on other keywords, so that they cannot be compared one by one.
func entangles(n *node) bool {
	return n.Value("items").Kind() == rawjson.Array || slices.ContainsFunc([]string{"patternProperties", "prefixItems", "unevaluatedProperties", "unevaluatedItems"},
		func(keyword string) bool { return n.Get(keyword) != nil })
}

// compareValues compares the enum and const values that have the part's type.
func (c *comparison) compareValues(path string, part branch, wide *node) {
	const gained, lost = " is now allowed", " is no longer allowed"
	narrow, name := part.node, part.types[0]
	few, fewAreListed := valuesOf(narrow)
	if part.only != nil {
		few = []rawjson.Value{part.only}
	}
	many, manyAreListed := valuesOf(wide)
	if fewAreListed != manyAreListed {
		keyword := "enum"
		if narrow.Get("const") != nil || wide.Get("const") != nil {
			keyword = "const"
		}
		c.reportKeyword(safeIf(fewAreListed || name == "null"), path, keyword, narrow, wide)
		return
	}
	report := func(class Class, values, others []rawjson.Value, text string) {
		known := map[string]bool{}
		for _, other := range others {
			known[string(other.Canonical())] = true
		}
		for _, value := range values {
			if covers([]string{string(value.Kind())}, name) && !known[string(value.Canonical())] {
				c.report(class, path, "the value "+string(value)+text)
			}
		}
	}
	report(Breaking, few, many, pick(c, lost, gained))
	report(Safe, many, part.known, pick(c, gained, lost))
}

// classOf classifies the change to a keyword whose value differs between the two schemas.
func classOf(keyword string, narrow, wide *node) Class {
	had, has := narrow.Value(keyword), wide.Value(keyword)
	switch {
	case subjectOf(keyword) == "" && keyword != "format":
		return Notice
	case keyword == "uniqueItems":
		return safeIf(!has.True() || had.True())
	case has == nil:
		return Safe
	case keyword == "pattern" || keyword == "format":
		if had == nil {
			return Breaking
		}
		return Notice
	case has.Exact() == nil, had != nil && had.Exact() == nil, keyword == "multipleOf" && has.Exact().Sign() == 0:
		return Notice
	case keyword == "multipleOf":
		return safeIf(had != nil && new(big.Rat).Quo(had.Exact(), has.Exact()).IsInt())
	default:
		return safeIf(keepsBound(keyword, has.Exact(), narrow))
	}
}

// keepsBound reports whether the bounds of schema n guarantee that its values satisfy the given keyword and bound.
func keepsBound(keyword string, bound *big.Rat, n *node) bool {
	sign, inclusive, exclusive := 1, "minimum", "exclusiveMinimum"
	if strings.Contains(strings.ToLower(keyword), "max") {
		sign, inclusive, exclusive = -1, "maximum", "exclusiveMaximum"
	}
	isWithin := func(own string, margin int) bool {
		value := n.Value(own).Exact()
		return value != nil && sign*value.Cmp(bound) >= margin
	}
	switch keyword {
	case inclusive:
		return isWithin(inclusive, 0) || isWithin(exclusive, 0)
	case exclusive:
		return isWithin(inclusive, 1) || isWithin(exclusive, 0)
	default: // The keyword limits a length or a count, which is never negative.
		return isWithin(keyword, 0) || sign > 0 && bound.Sign() <= 0
	}
}
