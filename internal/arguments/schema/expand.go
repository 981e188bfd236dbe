package schema

// This file multiplies out $ref, anyOf, oneOf and allOf.

import (
	"slices"

	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/schemadoc"
)

// Past these bounds, a schema allows anything.
const (
	maxExpansionSteps = 2000
	maxExpansionDepth = 32
	maxBranches       = 512
)

// A branch is plain schemas, all of which a value must satisfy.
type branch []part

// A part is one node of a branch.
type part struct {
	*node
	// isOverruled sets aside the types and the values that the node lists.
	isOverruled bool
}

func (p part) types() []string {
	if p.isOverruled {
		return nil
	}
	return rulesOf(p.node).types
}

func (p part) enum() []rawjson.Value {
	if p.isOverruled {
		return nil
	}
	return rulesOf(p.node).enum
}

func anything() []branch { return []branch{nil} }

// branchesOf returns what a node allows. The result is shared, and not to be modified.
func branchesOf(n *node) []branch {
	m := &n.Memo
	m.expanding.Do(func() {
		var e expander
		if m.expanded = e.expand(n, 0); e.steps > maxExpansionSteps {
			m.expanded = anything()
		}
	})
	return m.expanded
}

// allOf returns what all the nodes allow.
func allOf(nodes []*node) []branch {
	if len(nodes) == 1 {
		return branchesOf(nodes[0])
	}
	var e expander
	branches := anything()
	for _, n := range nodes {
		branches = e.both(branches, branchesOf(n))
	}
	if e.steps > maxExpansionSteps {
		return anything()
	}
	return branches
}

type expander struct{ steps int }

func (e *expander) expand(n *node, depth int) []branch {
	if e.steps++; n == nil || e.steps > maxExpansionSteps || depth > maxExpansionDepth {
		return anything()
	}
	if n.IsFalse() {
		return nil
	}
	branches := []branch{{{node: n}}}
	for _, keyword := range n.Names() {
		switch keyword {
		case "$ref":
			branches = e.both(branches, e.expand(n.Target(), depth+1))
		case "allOf":
			for _, one := range n.Get(keyword).Elements() {
				branches = e.both(branches, e.expand(one, depth+1))
			}
		case "anyOf", "oneOf":
			branches = e.oneOf(branches, n.Get(keyword).Elements(), depth+1)
		}
	}
	if n.Value("nullable").True() || n.Value("x-nullable").True() { // OpenAPI has no type for null before 3.1.
		branches = append(branches, branch{{n, true}, {node: schemadoc.New[memo](rawjson.Value(`{"type":"null"}`))}})
	}
	return branches
}

// oneOf allows for the converters that put one of the choices' types beside them all. Their servers go by the choices.
// Only null, or a choice where none fits, is let in so: any other could change how a word is typed.
func (e *expander) oneOf(branches []branch, nodes []*node, depth int) []branch {
	var choices []branch
	for _, n := range nodes {
		choices = append(choices, e.expand(n, depth)...)
	}
	if choices == nil {
		return branches
	}
	product := e.both(branches, choices)
	nothingFits := !slices.ContainsFunc(product, branch.isPossible)
	for i, b := range product {
		if choice := choices[i%len(choices)]; !b.isPossible() && (nothingFits || slices.Equal(choice.types(), []string{"null"})) {
			for j := range len(b) - len(choice) {
				b[j].isOverruled = true
			}
		}
	}
	return product
}

// both returns new branches, each left one with each right one in turn.
func (e *expander) both(left, right []branch) []branch {
	if len(left)*len(right) > maxBranches {
		e.steps = maxExpansionSteps + 1
		return anything()
	}
	var product []branch
	for _, l := range left {
		for _, r := range right {
			product = append(product, slices.Concat(l, r))
		}
	}
	return product
}

// all returns each part's node at a path.
func (b branch) all(path ...string) (nodes []*node) {
	for _, p := range b {
		if n := p.Get(path...); n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (b branch) allows(kind rawjson.Kind) bool {
	for _, p := range b {
		enum := p.enum()
		listed := enum == nil || slices.ContainsFunc(enum, func(v rawjson.Value) bool { return v.Kind() == kind })
		if !listed || !admits(p.types(), kind) {
			return false
		}
	}
	return true
}

func (b branch) isPossible() bool {
	return slices.ContainsFunc([]rawjson.Kind{rawjson.String, rawjson.Number, rawjson.Boolean, rawjson.Array, rawjson.Object, rawjson.Null}, b.allows)
}

// types returns those that some part names and no other rules out.
func (b branch) types() (types []string) {
	for _, p := range b {
		for _, name := range p.types() {
			kind := rawjson.Kind(name)
			if name == "integer" {
				kind = rawjson.Number
			}
			if b.allows(kind) && (name != "number" || !b.wantsInteger()) && !slices.Contains(types, name) {
				types = append(types, name)
			}
		}
	}
	return types
}

func (b branch) wantsInteger() bool {
	return slices.ContainsFunc(b, func(p part) bool {
		return slices.Contains(p.types(), "integer") && !slices.Contains(p.types(), "number")
	})
}
