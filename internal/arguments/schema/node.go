package schema

import (
	"slices"
	"sync"

	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/schemadoc"
)

// A node is a value within a schema's document.
type node = schemadoc.Node[memo]

// A memo caches what is computed for a node. It is safe for concurrent use.
type memo struct {
	reading sync.Once
	rules   rules

	expanding sync.Once
	expanded  []branch
}

// rules are a node's own constraints, without those from $ref, anyOf, oneOf and allOf.
type rules struct {
	// types and enum are nil if they allow anything.
	types []string
	enum  []rawjson.Value
	// listed holds the enum's values in their canonical form.
	listed   map[string]bool
	required []string
}

func rulesOf(n *node) *rules {
	m := &n.Memo
	m.reading.Do(func() {
		m.rules = rules{types: typesIn(n.Value("type")), required: n.Value("required").Strings()}
		m.rules.readEnum(n)
	})
	return &m.rules
}

func typesIn(keyword rawjson.Value) (types []string) {
	for _, name := range append(keyword.Strings(), keyword.Text()) {
		if schemadoc.IsTypeName(name) {
			types = append(types, name)
		}
	}
	return types
}

// readEnum reads enum or const.
// It ignores an enum in which no value has the schema's type, which happens when an enum meant for an array's items is put on the array.
func (r *rules) readEnum(n *node) {
	enum := slices.Collect(n.Value("enum").Elements())
	if only := n.Get("const"); only != nil {
		enum = []rawjson.Value{only.Raw}
	}
	if !slices.ContainsFunc(enum, func(v rawjson.Value) bool { return admits(r.types, v.Kind()) }) {
		return
	}
	r.enum, r.listed = enum, map[string]bool{}
	for _, value := range enum {
		r.listed[string(value.Canonical())] = true
	}
}

// admits reports whether a schema's list of types allows a kind of value. A nil list allows every kind.
func admits(types []string, kind rawjson.Kind) bool {
	return types == nil || slices.Contains(types, string(kind)) || kind == rawjson.Number && slices.Contains(types, "integer")
}
