// Package schema reads enough of JSON Schema to convert, check and describe a tool's arguments. It treats anything that it does
// not understand as allowing every value, so an unusual schema never blocks a call. Strict validation is in package validate.
package schema

import (
	"math"
	"regexp"
	"slices"
	"strconv"

	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/schemadoc"
)

// Schema is a JSON Schema whose $ref, anyOf, oneOf and allOf are expanded into branches.
// A value must satisfy at least one branch. It is safe for concurrent use.
type Schema struct{ branches []branch }

// New reads a schema. A nil one allows anything.
func New(root rawjson.Value) Schema { return Schema{branchesOf(schemadoc.New[memo](root))} }

// Allows reports whether some value of this kind could be valid.
func (s Schema) Allows(kind rawjson.Kind) bool {
	return slices.ContainsFunc(s.branches, func(b branch) bool { return b.allows(kind) })
}

// MatchesType reports whether a value has an allowed type and is in the enum, if there is one. Unlike IsValid, it does not check nested values.
func (s Schema) MatchesType(value rawjson.Value) bool {
	return slices.ContainsFunc(s.branches, func(b branch) bool { return b.matches(value) })
}

func (b branch) matches(value rawjson.Value) bool {
	for _, p := range b {
		if !admits(p.types(), value.Kind()) || p.enum() != nil && !rulesOf(p.node).listed[string(value.Canonical())] {
			return false
		}
	}
	f := value.Float()
	return f == math.Trunc(f) || !b.wantsInteger()
}

// WantsInteger reports whether the schema takes whole numbers, and no others.
func (s Schema) WantsInteger() bool {
	return s.Allows(rawjson.Number) && !slices.ContainsFunc(s.branches, func(b branch) bool { return b.allows(rawjson.Number) && !b.wantsInteger() })
}

// SaysArray reports whether the schema explicitly lists the type "array".
func (s Schema) SaysArray() bool { return slices.Contains(s.types(), "array") }

// Declares reports whether the schema names a property.
func (s Schema) Declares(name string) bool {
	return slices.ContainsFunc(s.branches, func(b branch) bool { return b.all("properties", name) != nil })
}

// TakesAnyKey reports whether the schema is a free-form object: it declares no properties, and allows additional ones.
func (s Schema) TakesAnyKey() bool {
	return slices.ContainsFunc(s.branches, func(b branch) bool {
		return b.allows(rawjson.Object) && allOf(b.all("additionalProperties")) != nil
	}) && !slices.ContainsFunc(s.branches, branch.hasProperties)
}

// Property returns the schema of an object's member.
func (s Schema) Property(name string) Schema {
	if s.Declares(name) {
		return s.descend(func(b branch) []*node { return b.all("properties", name) })
	}
	return s.descend(func(b branch) []*node { return b.undeclared(name) })
}

// Items returns the schema of an array's elements.
func (s Schema) Items() Schema { return s.descend(branch.items) }

// Element returns the schema of the array element at index i. Unlike Items, it supports tuples, in which each position has its own schema.
func (s Schema) Element(i int) Schema {
	return s.descend(func(b branch) []*node {
		for _, keyword := range []string{"prefixItems", "items"} {
			if tuple := b.all(keyword); tuple == nil || tuple[0].Raw.Kind() != rawjson.Array {
				continue
			}
			if own := b.all(keyword, strconv.Itoa(i)); own != nil {
				return own
			}
			return b.all(map[string]string{"prefixItems": "items", "items": "additionalItems"}[keyword])
		}
		return b.items()
	})
}

func (b branch) items() []*node {
	if b.all("prefixItems") != nil {
		return nil
	}
	return b.all("items")
}

// undeclared returns the schemas for a member that "properties" does not name.
func (b branch) undeclared(name string) []*node {
	for _, patterns := range b.all("patternProperties") {
		for _, pattern := range patterns.Names() {
			matched, err := regexp.MatchString(pattern, name)
			if err != nil { // ECMAScript has syntax that Go lacks.
				return nil
			}
			if matched {
				return []*node{patterns.Get(pattern)}
			}
		}
	}
	return b.all("additionalProperties")
}

// descend returns the union of the branches' schemas for a member or an element. It skips branches that have no schema for it.
func (s Schema) descend(child func(branch) []*node) (joined Schema) {
	for _, b := range s.branches {
		if nodes := child(b); nodes != nil {
			joined.branches = append(joined.branches, allOf(nodes)...)
		}
	}
	if joined.branches == nil || len(joined.branches) > maxBranches {
		joined.branches = anything()
	}
	return joined
}

// needs returns the properties that the user must give.
// It omits a required property that has a default, which the server fills in, or that is readOnly, which OpenAPI requires only in responses.
func (b branch) needs() (names []string) {
	for _, p := range b {
		for _, name := range rulesOf(p.node).required {
			property := Schema{allOf(b.all("properties", name))}
			if property.Keyword("default") == nil && !property.Keyword("readOnly").True() {
				names = append(names, name)
			}
		}
	}
	return names
}
