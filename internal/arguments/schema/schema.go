// Package schema reads as much of a JSON Schema as it takes to type, check and
// describe arguments. What it cannot follow, it takes to allow anything, so a
// strange schema never blocks a call.
package schema

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"mcpq/internal/wire/rawjson"
)

// Bounds on following $ref, anyOf, oneOf and allOf.
const (
	maxExpansionSteps = 2000
	maxExpansionDepth = 32
	maxBranches       = 512
)

// Schema is a schema with its references and combinations multiplied out: a
// value must satisfy one of the branches.
type Schema struct {
	root     rawjson.Value
	branches []branch
}

// A branch is plain schemas, all of which a value must satisfy.
type branch []rawjson.Value

// New reads a schema. A nil one allows anything.
func New(root rawjson.Value) Schema { return allOf(root, root) }

func allOf(root rawjson.Value, parts ...rawjson.Value) Schema {
	e := expander{root: root}
	branches := []branch{nil}
	for _, part := range parts {
		branches = e.both(branches, e.expand(part, 0))
	}
	if e.steps > maxExpansionSteps {
		branches = []branch{nil}
	}
	return Schema{root, branches}
}

type expander struct {
	root  rawjson.Value
	steps int
}

func (e *expander) expand(node rawjson.Value, depth int) []branch {
	if e.steps++; e.steps > maxExpansionSteps || depth > maxExpansionDepth {
		return []branch{nil}
	}
	if string(node) == "false" {
		return nil
	}
	branches := []branch{{node}}
	for keyword, value := range node.Members() {
		switch keyword.Text() {
		case "$ref":
			branches = e.both(branches, e.expand(resolve(e.root, value.Text()), depth+1))
		case "allOf":
			for part := range value.Elements() {
				branches = e.both(branches, e.expand(part, depth+1))
			}
		case "anyOf", "oneOf":
			var choices []branch
			for choice := range value.Elements() {
				choices = append(choices, e.expand(choice, depth+1)...)
			}
			if choices != nil {
				branches = e.both(branches, choices)
			}
		}
	}
	return branches
}

func (e *expander) both(left, right []branch) []branch {
	if len(left)*len(right) > maxBranches {
		e.steps = maxExpansionSteps + 1
		return []branch{nil}
	}
	var product []branch
	for _, l := range left {
		for _, r := range right {
			product = append(product, slices.Concat(l, r))
		}
	}
	return product
}

// resolve follows a JSON Pointer within the schema. Nothing is ever fetched.
func resolve(root rawjson.Value, ref string) rawjson.Value {
	pointer, err := url.PathUnescape(ref)
	if err != nil || pointer != "#" && !strings.HasPrefix(pointer, "#/") {
		return nil
	}
	node := root
	for _, step := range strings.Split(pointer, "/")[1:] {
		elements := slices.Collect(node.Elements())
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(elements) {
			node = elements[i]
		} else {
			node = node.Get(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
		}
	}
	return node
}

// all returns each part's value for a keyword.
func (b branch) all(path ...string) []rawjson.Value {
	var values []rawjson.Value
	for _, part := range b {
		if value := part.Get(path...); value != nil {
			values = append(values, value)
		}
	}
	return values
}

func typesOf(part rawjson.Value) []string {
	value := part.Get("type")
	types := append(value.Strings(), value.Text())
	return slices.DeleteFunc(types, func(name string) bool {
		return !slices.Contains([]string{"string", "integer", "number", "boolean", "array", "object", "null"}, name)
	})
}

func enumOf(part rawjson.Value) []rawjson.Value {
	if only := part.Get("const"); only != nil {
		return []rawjson.Value{only}
	}
	if listed := part.Get("enum"); listed != nil {
		return slices.Collect(listed.Elements())
	}
	return nil
}

func (b branch) allows(kind rawjson.Kind) bool {
	for _, part := range b {
		enum := enumOf(part)
		listed := enum == nil || slices.ContainsFunc(enum, func(v rawjson.Value) bool { return v.Kind() == kind })
		if !listed || !admits(typesOf(part), kind) {
			return false
		}
	}
	return true
}

// admits reports whether a schema's list of types has room for a kind of value.
func admits(types []string, kind rawjson.Kind) bool {
	return len(types) == 0 || slices.Contains(types, string(kind)) || kind == rawjson.Number && slices.Contains(types, "integer")
}

// Allows reports whether some value of this kind could be valid.
func (s Schema) Allows(kind rawjson.Kind) bool {
	return slices.ContainsFunc(s.branches, func(b branch) bool { return b.allows(kind) })
}

// SaysArray reports whether the schema asks for an array in so many words.
func (s Schema) SaysArray() bool { return slices.Contains(s.types(), "array") }

// Declares reports whether the schema names a property.
func (s Schema) Declares(name string) bool {
	return slices.ContainsFunc(s.branches, func(b branch) bool { return b.all("properties", name) != nil })
}

// Property returns the schema of an object's member.
func (s Schema) Property(name string) Schema {
	if s.Declares(name) {
		return s.descend(func(b branch) []rawjson.Value { return b.all("properties", name) })
	}
	return s.descend(func(b branch) []rawjson.Value { return b.undeclared(name) })
}

// Items returns the schema of an array's elements.
func (s Schema) Items() Schema { return s.descend(branch.items) }

func (b branch) items() []rawjson.Value {
	if b.all("prefixItems") != nil {
		return nil
	}
	return b.all("items")
}

// descend joins what the branches say of a child, passing over those that say nothing.
func (s Schema) descend(child func(branch) []rawjson.Value) Schema {
	joined := Schema{root: s.root}
	for _, b := range s.branches {
		joined.branches = append(joined.branches, s.ofParts(child(b))...)
	}
	if joined.branches == nil || len(joined.branches) > maxBranches {
		joined.branches = []branch{nil}
	}
	return joined
}

func (s Schema) ofParts(parts []rawjson.Value) []branch {
	if parts == nil {
		return nil
	}
	return allOf(s.root, parts...).branches
}
