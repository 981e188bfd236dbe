package contract

// This file reads a schema for comparing. Unlike package schema, it never passes over what it does not know.

import (
	"maps"
	"slices"
	"strconv"

	"mcpq/internal/wire/rawjson"
)

// A node is a value in a schema's document. Nil is one that is absent.
type node struct {
	raw      rawjson.Value
	members  map[string]*node
	elements []*node
	// target is where a $ref leads.
	target *node
	// plain is what flat returns, once that is known.
	plain *node
}

// readDocument also reports whether every reference could be followed.
func readDocument(raw rawjson.Value) (root *node, isFollowed bool) {
	var all []*node
	root, isFollowed = readNode(raw, &all), true
	for _, n := range all {
		if ref := n.value("$ref"); ref.Kind() == rawjson.String {
			n.target = root.find(ref.Text())
			isFollowed = isFollowed && n.target != nil
		}
		isFollowed = isFollowed && n.value("$dynamicRef") == nil && n.value("$recursiveRef") == nil && (n == root || n.value("$id").Kind() != rawjson.String)
	}
	return root, isFollowed
}

func readNode(raw rawjson.Value, objects *[]*node) *node {
	n := &node{raw: raw}
	if raw.Kind() == rawjson.Object {
		n.members, *objects = map[string]*node{}, append(*objects, n)
	}
	for name, value := range raw.Members() {
		n.members[name.Text()] = readNode(value, objects)
	}
	for element := range raw.Elements() {
		n.elements = append(n.elements, readNode(element, objects))
	}
	return n
}

// find follows a JSON Pointer.
func (n *node) find(ref string) *node {
	steps, isPointer := rawjson.PointerSteps(ref)
	if !isPointer {
		return nil
	}
	for _, step := range steps {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(n.list()) {
			n = n.elements[i]
		} else {
			n = n.get(step)
		}
	}
	return n
}

func (n *node) all() map[string]*node {
	if n == nil {
		return nil
	}
	return n.members
}

func (n *node) list() []*node {
	if n == nil {
		return nil
	}
	return n.elements
}

func (n *node) get(name string) *node { return n.all()[name] }

func (n *node) value(name string) rawjson.Value {
	if n.get(name) == nil {
		return nil
	}
	return n.get(name).raw
}

func (n *node) isFalse() bool { return n != nil && string(n.raw) == "false" }

// isAnnotation reports a keyword that is for the reader, and rules out no value.
func isAnnotation(keyword string) bool {
	return slices.Contains([]string{"description", "title", "default", "examples", "deprecated", "readOnly", "writeOnly", "$comment", "$schema"}, keyword)
}

// isStorage reports a keyword whose schemas count only where they are referred to.
func isStorage(keyword string) bool { return keyword == "$defs" || keyword == "definitions" }

// saysOnly reports a schema that has this keyword, and besides it nothing that rules out a value.
func (n *node) saysOnly(only string) bool {
	for keyword := range n.all() {
		if keyword != only && !isAnnotation(keyword) && !isStorage(keyword) {
			return false
		}
	}
	return n.get(only) != nil
}

// flat returns the schema that a lone $ref or a lone allOf of one stands for, with the annotations that are beside it.
func (n *node) flat() *node {
	if n == nil {
		return nil
	}
	if n.plain != nil {
		return n.plain
	}
	var inner *node
	switch n.plain = n; { // A reference that leads back here ends here.
	case n.saysOnly("$ref") && n.target != nil:
		inner = n.target.flat()
	case n.saysOnly("allOf") && len(n.get("allOf").elements) == 1:
		inner = n.get("allOf").elements[0].flat()
	default:
		return n
	}
	if n.plain = inner; len(n.members) > 1 {
		n.plain = &node{raw: inner.raw, members: map[string]*node{}, target: inner.target}
		n.plain.plain = n.plain
		maps.Copy(n.plain.members, inner.members)
		for keyword, value := range n.members {
			if isAnnotation(keyword) {
				n.plain.members[keyword] = value
			}
		}
	}
	return n.plain
}

type pair struct{ a, b *node }

// same reports values that are equal, and whose references lead to values that are.
func same(a, b *node, assumed map[pair]bool) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case assumed[pair{a, b}]:
		return true
	case a.members == nil && a.elements == nil || b.members == nil && b.elements == nil:
		return equal(a.raw, b.raw)
	}
	assumed[pair{a, b}] = true
	alike := func(a, b *node) bool { return same(a, b, assumed) }
	return maps.EqualFunc(a.members, b.members, alike) && slices.EqualFunc(a.elements, b.elements, alike) && alike(a.target, b.target)
}
