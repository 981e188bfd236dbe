// Package schema reads as much of a JSON Schema as it takes to type, check and
// describe arguments. What it cannot follow, it takes to allow anything, so a
// strange schema never blocks a call.
package schema

import (
	"math"
	"regexp"
	"slices"
	"strconv"

	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/schemadoc"
)

// Schema is a schema with its references and combinations multiplied out: a
// value must satisfy one of the branches. It is safe for concurrent use.
type Schema struct{ branches []branch }

// New reads a schema. A nil one allows anything.
func New(root rawjson.Value) Schema { return Schema{branchesOf(schemadoc.New[memo](root))} }

// Allows reports whether some value of this kind could be valid.
func (s Schema) Allows(kind rawjson.Kind) bool {
	return slices.ContainsFunc(s.branches, func(b branch) bool { return b.allows(kind) })
}

// Accepts reports whether a value has a type that the schema allows and, where it lists values, is one.
func (s Schema) Accepts(value rawjson.Value) bool {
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

// SaysArray reports whether the schema asks for an array in so many words.
func (s Schema) SaysArray() bool { return slices.Contains(s.types(), "array") }

// Declares reports whether the schema names a property.
func (s Schema) Declares(name string) bool {
	return slices.ContainsFunc(s.branches, func(b branch) bool { return b.all("properties", name) != nil })
}

// TakesAnyKey reports an object that declares no property, and forbids none.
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

// Element is Items, but for an array whose elements each have a schema of their own.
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

// descend joins what the branches say of a child, passing over those that say nothing.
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

// needs returns the properties that must be given. A server fills in one that has
// a default, and OpenAPI requires one that is readOnly only of a response.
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
