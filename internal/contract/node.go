package contract

// This file reads a schema for comparing. Unlike package schema, it never passes over what it does not know.

import (
	"maps"
	"slices"

	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/schemadoc"
)

// A node is a value in a schema's document. Nil is one that is absent.
type node = schemadoc.Node[memo]

// A memo has what flat returns for a node, once that is known.
type memo struct{ plain *schemadoc.Node[memo] }

// readDocument also reports whether every reference could be followed.
func readDocument(raw rawjson.Value) (root *node, isFollowed bool) {
	root = schemadoc.New[memo](raw)
	return root, !slices.ContainsFunc(root.Schemas(), func(n *node) bool {
		return n.Value("$ref").Kind() == rawjson.String && n.Target() == nil ||
			n.Value("$dynamicRef") != nil || n.Value("$recursiveRef") != nil || n != root && n.Value("$id").Kind() == rawjson.String
	})
}

// isAnnotation reports a keyword that is for the reader, and rules out no value.
func isAnnotation(keyword string) bool {
	return slices.Contains([]string{"description", "title", "default", "examples", "deprecated", "readOnly", "writeOnly", "$comment", "$schema"}, keyword)
}

// isStorage reports a keyword whose schemas count only where they are referred to.
func isStorage(keyword string) bool { return keyword == "$defs" || keyword == "definitions" }

// saysOnly reports a schema that has this keyword, and besides it nothing that rules out a value.
func saysOnly(n *node, only string) bool {
	for keyword := range n.Members() {
		if keyword != only && !isAnnotation(keyword) && !isStorage(keyword) {
			return false
		}
	}
	return n.Get(only) != nil
}

// flat returns the schema that a lone $ref or a lone allOf of one stands for, with the annotations that are beside it.
func flat(n *node) *node {
	if n == nil {
		return nil
	}
	if n.Memo.plain != nil {
		return n.Memo.plain
	}
	var inner *node
	switch n.Memo.plain = n; { // A reference that leads back here ends here.
	case saysOnly(n, "$ref") && n.Target() != nil:
		inner = flat(n.Target())
	case saysOnly(n, "allOf") && len(n.Get("allOf").Elements()) == 1:
		inner = flat(n.Get("allOf", "0"))
	default:
		return n
	}
	if len(n.Names()) > 1 && !inner.IsFalse() {
		if inner.Members() == nil { // It is true, which can have no annotations.
			inner = schemadoc.New[memo](rawjson.NewObject())
		}
		inner = inner.Overlaid(n, isAnnotation)
		inner.Memo.plain = inner
	}
	n.Memo.plain = inner
	return inner
}

type pair struct{ a, b *node }

// same reports values that are equal, and whose references lead to values that are.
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
