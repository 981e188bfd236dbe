package schema

import (
	"slices"
	"strconv"
	"sync"

	"mcpq/internal/wire/rawjson"
)

// A node is a value within a schema's document. Whatever is read of it is read
// once, however many references lead there. It is safe for concurrent use.
type node struct {
	raw  rawjson.Value
	root *node

	indexing sync.Once
	// names are those of an object's members, in order. An array's elements go by their index.
	names    []string
	children map[string]*node

	reading sync.Once
	rules   rules

	expanding sync.Once
	expanded  []branch
}

// rules are what a node says as a schema, apart from its references and combinations.
type rules struct {
	// types and enum are nil if they allow anything.
	types []string
	enum  []rawjson.Value
	// listed holds the enum's values by their keyOf.
	listed   map[string]bool
	required []string
	target   *node
}

func newDocument(raw rawjson.Value) *node {
	root := &node{raw: raw}
	root.root = root
	return root
}

func (n *node) index() {
	n.children = map[string]*node{}
	add := func(name string, value rawjson.Value) {
		if n.children[name] == nil {
			n.names = append(n.names, name)
		}
		n.children[name] = &node{raw: value, root: n.root}
	}
	for name, value := range n.raw.Members() {
		add(name.Text(), value)
	}
	for element := range n.raw.Elements() {
		add(strconv.Itoa(len(n.names)), element)
	}
}

// get follows a path. Like the other methods that read, it takes nil for a node that is absent.
func (n *node) get(path ...string) *node {
	for _, name := range path {
		if n == nil {
			break
		}
		n.indexing.Do(n.index)
		n = n.children[name]
	}
	return n
}

func (n *node) value() rawjson.Value {
	if n == nil {
		return nil
	}
	return n.raw
}

// within returns the names of an object's members, or the indexes of an array, if the node is of that kind.
func (n *node) within(kind rawjson.Kind) []string {
	if n.value().Kind() != kind {
		return nil
	}
	n.indexing.Do(n.index)
	return n.names
}

func (n *node) elements() (elements []*node) {
	for _, i := range n.within(rawjson.Array) {
		elements = append(elements, n.children[i])
	}
	return elements
}

func (n *node) read() *rules {
	n.reading.Do(func() {
		n.rules = rules{types: typesIn(n.get("type").value()), required: n.get("required").value().Strings(), target: n.resolve(n.get("$ref").value().Text())}
		n.rules.readEnum(n)
	})
	return &n.rules
}

func typesIn(keyword rawjson.Value) (types []string) {
	for _, name := range append(keyword.Strings(), keyword.Text()) {
		if slices.Contains([]string{"string", "integer", "number", "boolean", "array", "object", "null"}, name) {
			types = append(types, name)
		}
	}
	return types
}

// readEnum passes over a list of which nothing has the type beside it, as when an array's enum is meant for its items.
func (r *rules) readEnum(n *node) {
	enum := slices.Collect(n.get("enum").value().Elements())
	if only := n.get("const"); only != nil {
		enum = []rawjson.Value{only.raw}
	}
	if !slices.ContainsFunc(enum, func(v rawjson.Value) bool { return admits(r.types, v.Kind()) }) {
		return
	}
	r.enum, r.listed = enum, map[string]bool{}
	for _, value := range enum {
		r.listed[keyOf(value)] = true
	}
}

// keyOf is the same for values that may be equal. It takes any two objects for that, and any two arrays.
func keyOf(v rawjson.Value) string {
	switch v.Kind() {
	case rawjson.String:
		return `"` + v.Text()
	case rawjson.Number:
		if v.Float() == 0 { // That may be written -0.
			return "0"
		}
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	default:
		return string(v[:min(1, len(v))])
	}
}

// admits reports whether a schema's list of types has room for a kind of value.
func admits(types []string, kind rawjson.Kind) bool {
	return types == nil || slices.Contains(types, string(kind)) || kind == rawjson.Number && slices.Contains(types, "integer")
}

// resolve follows a JSON Pointer within the document. Nothing is ever fetched.
func (n *node) resolve(ref string) *node {
	steps, isPointer := rawjson.PointerSteps(ref)
	if !isPointer {
		return nil
	}
	return n.root.get(steps...)
}
