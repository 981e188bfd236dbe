package contract

// This file reads schemas for comparison. Unlike package schema, it never ignores a keyword that it does not know.

import (
	"maps"
	"slices"

	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/schemadoc"
)

// A node is a value in a schema's document. A nil node is an absent value.
type node = schemadoc.Node[memo]

// A memo caches the result of flat for a node.
type memo struct{ plain *schemadoc.Node[memo] }

// readDocument parses a schema, and reports whether every reference in it can be resolved.
func readDocument(raw rawjson.Value) (root *node, isFollowed bool) {
	root = schemadoc.New[memo](raw)
	return root, !slices.ContainsFunc(root.Schemas(), func(n *node) bool {
		return n.Value("$ref").Kind() == rawjson.String && n.Target() == nil ||
			n.Value("$dynamicRef") != nil || n.Value("$recursiveRef") != nil || n != root && n.Value("$id").Kind() == rawjson.String
	})
}

// isAnnotation reports whether a keyword is only documentation, and does not constrain values.
func isAnnotation(keyword string) bool {
	return slices.Contains([]string{"description", "title", "default", "examples", "deprecated", "readOnly", "writeOnly", "$comment", "$schema"}, keyword)
}

// isStorage reports whether a keyword only holds definitions, which have no effect unless a $ref points to them.
func isStorage(keyword string) bool { return keyword == "$defs" || keyword == "definitions" }

// saysOnly reports whether a schema has the given keyword and no other keyword that constrains values.
func saysOnly(n *node, only string) bool {
	for keyword := range n.Members() {
		if keyword != only && !isAnnotation(keyword) && !isStorage(keyword) {
			return false
		}
	}
	return n.Get(only) != nil
}

// flat unwraps a schema that is only a $ref, or only an allOf with one element. The wrapper's annotations are kept.
func flat(n *node) *node {
	if n == nil {
		return nil
	}
	if n.Memo.plain != nil {
		return n.Memo.plain
	}
	var inner *node
	switch n.Memo.plain = n; { // Setting the memo first stops a cycle of references.
	case saysOnly(n, "$ref") && n.Target() != nil:
		inner = flat(n.Target())
	case saysOnly(n, "allOf") && len(n.Get("allOf").Elements()) == 1:
		inner = flat(n.Get("allOf", "0"))
	default:
		return n
	}
	if len(n.Names()) > 1 && !inner.IsFalse() {
		if inner.Members() == nil { // The schema is the boolean true, which cannot hold annotations.
			inner = schemadoc.New[memo](rawjson.NewObject())
		}
		inner = inner.Overlaid(n, isAnnotation)
		inner.Memo.plain = inner
	}
	n.Memo.plain = inner
	return inner
}

type pair struct{ a, b *node }

// same reports whether two nodes are deeply equal, including the targets of their references.
// Pairs in assumed count as equal, which stops cycles.
func same(a, b *node, assumed map[pair]bool) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case assumed[pair{a, b}]:
		return true
	case a.Raw.Kind() != b.Raw.Kind() || a.Raw.Kind() != rawjson.Object && a.Raw.Kind() != rawjson.Array:
		return rawjson.Equal(a.Raw, b.Raw)
	}
	assumed[pair{a, b}] = true
	alike := func(a, b *node) bool { return same(a, b, assumed) }
	return maps.EqualFunc(a.Members(), b.Members(), alike) && slices.EqualFunc(a.Elements(), b.Elements(), alike) && alike(a.Target(), b.Target())
}
