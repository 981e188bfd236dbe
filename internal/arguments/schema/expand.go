package schema

// This file expands $ref, anyOf, oneOf and allOf into a flat list of alternatives, called branches.

import (
	"slices"

	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/schemadoc"
)

// A schema that exceeds these limits is treated as allowing anything.
const (
	maxExpansionSteps = 2000
	maxExpansionDepth = 32
	maxBranches       = 512
)

// A branch is one alternative: a list of schemas, all of which a value must satisfy.
type branch []part

// A part is one node of a branch.
type part struct {
	*node
	// isOverruled means that the node's type and enum are ignored.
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

// branchesOf returns the expansion of a node. The result is cached and must not be modified.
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

// allOf returns the branches for a value that must satisfy all the nodes.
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
	if n.Value("nullable").True() || n.Value("x-nullable").True() { // OpenAPI before 3.1 has no null type.
		branches = append(branches, branch{{n, true}, {node: schemadoc.New[memo](rawjson.Value(`{"type":"null"}`))}})
	}
	return branches
}

// oneOf combines branches with the alternatives of an anyOf or oneOf. Some schema converters write one alternative's type next
// to the whole union, which contradicts the other alternatives, although the server accepts them. That outer type is overruled
// only for a null alternative, or when no alternative fits it. Overruling it for others could change which type a k=v word gets.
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

// both returns the cross product: each left branch joined with each right branch, in that order.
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

// all returns the node at a path in each part that has one.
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

// types returns the type names that at least one part lists and no other part rules out.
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
