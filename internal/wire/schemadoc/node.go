package schemadoc

import (
	"net/url"
	"strconv"
	"strings"
	"sync"

	"mcpq/internal/wire/rawjson"
)

// A Node is a value within a document. It is indexed only once, however many references lead to it. A nil Node stands for an absent value. The
// methods accept a nil receiver, and are safe for concurrent use.
type Node[Memo any] struct {
	Raw rawjson.Value
	// Memo is where the caller can cache what it has computed about the node.
	Memo Memo

	root     *Node[Memo]
	indexing sync.Once
	// names holds an object's member names in order, or an array's indexes as strings.
	names    []string
	children map[string]*Node[Memo]
}

// New returns the root of a document.
func New[Memo any](raw rawjson.Value) *Node[Memo] {
	root := &Node[Memo]{Raw: raw}
	root.root = root
	return root
}

func (n *Node[Memo]) index() {
	n.children = map[string]*Node[Memo]{}
	for name, value := range n.Raw.Members() {
		n.set(name.Text(), &Node[Memo]{Raw: value, root: n.root})
	}
	for element := range n.Raw.Elements() {
		n.set(strconv.Itoa(len(n.names)), &Node[Memo]{Raw: element, root: n.root})
	}
}

func (n *Node[Memo]) set(name string, child *Node[Memo]) {
	if n.children[name] == nil {
		n.names = append(n.names, name)
	}
	n.children[name] = child
}

// Get follows a path of names and indexes.
func (n *Node[Memo]) Get(path ...string) *Node[Memo] {
	for _, name := range path {
		if n == nil {
			break
		}
		n.indexing.Do(n.index)
		n = n.children[name]
	}
	return n
}

// Value returns the JSON at a path, or nil.
func (n *Node[Memo]) Value(path ...string) rawjson.Value {
	if n = n.Get(path...); n == nil {
		return nil
	}
	return n.Raw
}

// Names returns an object's member names, in order. The caller must not modify the result.
func (n *Node[Memo]) Names() []string {
	if n.Value().Kind() != rawjson.Object {
		return nil
	}
	n.indexing.Do(n.index)
	return n.names
}

// Members returns an object's members by name. The caller must not modify the result.
func (n *Node[Memo]) Members() map[string]*Node[Memo] {
	if n.Value().Kind() != rawjson.Object {
		return nil
	}
	n.indexing.Do(n.index)
	return n.children
}

// Elements returns an array's elements.
func (n *Node[Memo]) Elements() (elements []*Node[Memo]) {
	if n.Value().Kind() != rawjson.Array {
		return nil
	}
	n.indexing.Do(n.index)
	for _, i := range n.names {
		elements = append(elements, n.children[i])
	}
	return elements
}

// IsFalse reports whether n is the schema false, which allows nothing.
func (n *Node[Memo]) IsFalse() bool { return string(n.Value()) == "false" }

// Target returns where a schema's $ref leads, or nil.
func (n *Node[Memo]) Target() *Node[Memo] { return n.Resolve(n.Value("$ref").Text()) }

// Resolve follows a reference such as #/$defs/a, if that is a JSON Pointer within the document. Nothing is ever fetched.
func (n *Node[Memo]) Resolve(ref string) *Node[Memo] {
	pointer, err := url.PathUnescape(ref)
	if n == nil || err != nil || pointer != "#" && !strings.HasPrefix(pointer, "#/") {
		return nil
	}
	steps := strings.Split(pointer, "/")[1:]
	for i, step := range steps {
		steps[i] = strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
	}
	return n.root.Get(steps...)
}

// Schemas returns n and every schema that it contains or refers to, recursively.
func (n *Node[Memo]) Schemas() []*Node[Memo] {
	all, seen := []*Node[Memo]{}, map[*Node[Memo]]bool{nil: true}
	add := func(schema *Node[Memo]) {
		if !seen[schema] {
			all, seen[schema] = append(all, schema), true
		}
	}
	add(n)
	for i := 0; i < len(all); i++ {
		add(all[i].Target())
		EachInner(all[i].Raw, func(step Step, _ rawjson.Value) {
			if inner := all[i].Get(step.Keyword); step.HasName {
				add(inner.Get(step.Name))
			} else {
				add(inner)
			}
		})
	}
	return all
}

// Overlaid returns a new node with the members of n, overridden by the members of top that pick accepts. The new node's Raw is still n.Raw.
func (n *Node[Memo]) Overlaid(top *Node[Memo], pick func(name string) bool) *Node[Memo] {
	merged := &Node[Memo]{Raw: n.Raw, root: n.root}
	merged.indexing.Do(func() {
		merged.children = map[string]*Node[Memo]{}
		for _, name := range n.Names() {
			merged.set(name, n.Get(name))
		}
		for _, name := range top.Names() {
			if pick(name) {
				merged.set(name, top.Get(name))
			}
		}
	})
	return merged
}
