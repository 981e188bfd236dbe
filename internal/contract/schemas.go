package contract

// This file checks that one schema accepts every value that another accepts, and reports the places where it does not.

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mcpq/internal/wire/rawjson"
)

// maxSteps limits the pairs of schemas that one comparison visits, since nested unions multiply them.
const maxSteps = 100_000

// A side says whether a schema describes a tool's input or its output.
// An input schema can safely widen, and an output schema can safely narrow.
type side string

const (
	input  side = "input"
	output side = "output"
)

// A comparison checks that a "wide" schema accepts every value that a "narrow" schema accepts.
// For an input, the old schema is the narrow one. For an output, the new schema is.
type comparison struct {
	side    side
	changes []Change
	// seen has the pairs already visited, so that each is reported once and recursive schemas terminate.
	seen map[pair]bool
	// outer is the parent comparison, if this one is a trial of one branch of a union.
	outer *comparison
	steps *int
}

func diffSchemas(s side, before, after rawjson.Value) []Change {
	narrow, narrowIsFollowed := readDocument(before.Or(rawjson.NewObject()))
	wide, wideIsFollowed := readDocument(after.Or(rawjson.NewObject()))
	if s == output {
		narrow, wide = wide, narrow
	}
	c := &comparison{side: s, seen: map[pair]bool{}, steps: new(int)}
	if c.compare("", narrow, wide); *c.steps > maxSteps {
		c.report(Notice, "", "it has changed, and is too complex to compare")
	}
	if !narrowIsFollowed || !wideIsFollowed {
		c.report(Notice, "", "it has changed, and has a reference that cannot be followed")
	}
	said := map[Change]bool{} // Remove duplicates, which arise because the same keywords are compared for each type of a union.
	return slices.DeleteFunc(c.changes, func(change Change) (isRepeat bool) {
		isRepeat, said[change] = said[change], true
		return isRepeat
	})
}

func (c *comparison) report(class Class, path, text string) {
	c.changes = append(c.changes, Change{Class: class, Change: strings.TrimSpace(string(c.side)+" "+path) + ": " + text})
}

// pick returns forInput or forOutput, depending on the comparison's side. For example, pick(c, narrow, wide) is the old schema.
func pick[T any](c *comparison, forInput, forOutput T) T {
	if c.side == input {
		return forInput
	}
	return forOutput
}

func (c *comparison) reportKeyword(class Class, path, keyword string, narrow, wide *node) {
	was, is := pick(c, narrow, wide).Value(keyword), pick(c, wide, narrow).Value(keyword)
	if bytes.Equal(was, is) {
		c.report(class, path, "something that "+keyword+" refers to has changed")
	} else {
		c.report(class, path, describeChange(keyword, was, is))
	}
}

func (c *comparison) isNew(p pair) bool {
	for outer := c; outer != nil; outer = outer.outer {
		if outer.seen[p] {
			return false
		}
	}
	c.seen[p] = true
	*c.steps++
	return *c.steps <= maxSteps
}

func (c *comparison) compare(path string, narrow, wide *node) {
	if narrow, wide = flat(narrow), flat(wide); narrow == nil && wide == nil || !c.isNew(pair{narrow, wide}) {
		return
	}
	switch {
	case narrow.IsFalse() && wide.IsFalse():
	case narrow.IsFalse():
		c.report(Safe, path, pick(c, "is now allowed", "no longer occurs"))
	case wide.IsFalse():
		c.report(pick(c, Breaking, Notice), path, pick(c, "is no longer allowed", "may now occur, which the earlier schema ruled out"))
	default:
		c.compareAnnotations(path, narrow, wide)
		c.compareUnions(path, narrow, wide)
	}
}

func (c *comparison) compareAnnotations(path string, narrow, wide *node) {
	for _, keyword := range keysOfBoth(narrow.Members(), wide.Members()) {
		if isAnnotation(keyword) && !rawjson.Equal(narrow.Value(keyword), wide.Value(keyword)) {
			c.reportKeyword(Notice, path, keyword, narrow, wide)
		}
	}
}

// A branch is one alternative of a schema, with the types that it allows.
type branch struct {
	*node
	types []string
	// isInner is set if the branch is inside a union, and so has annotations separate from the union's.
	isInner bool
	// only, if set, restricts the branch to one of its enum values. known has the enum values of the whole union.
	only  rawjson.Value
	known []rawjson.Value
}

// branchesOf splits a union into its branches. It treats oneOf as anyOf, ignoring the requirement that exactly one branch matches.
func branchesOf(n *node, depth int) (branches []branch) {
	const maxDepth = 3
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if saysOnly(n, keyword) && n.Get(keyword).Elements() != nil && depth < maxDepth && (depth == 0 || keyword == "anyOf" && len(n.Names()) == 1) {
			for _, inner := range n.Get(keyword).Elements() {
				branches = append(branches, branchesOf(flat(inner), depth+1)...)
			}
			return branches
		}
	}
	return []branch{{node: n, types: typesOf(n), isInner: depth > 0}}
}

func (c *comparison) compareUnions(path string, narrow, wide *node) {
	if (saysOnly(narrow, "oneOf") || saysOnly(wide, "oneOf")) && !same(narrow.Get("oneOf"), wide.Get("oneOf"), map[pair]bool{}) {
		c.report(Notice, path, "oneOf has changed, and its branches may overlap")
	}
	narrows, wides := branchesOf(narrow, 0), branchesOf(wide, 0)
	used := make([]bool, len(wides))
	for _, part := range partsOf(narrows, len(wides) > 1) {
		if i := c.fit(path, part, wides); i >= 0 {
			used[i] = true
		}
	}
	if c.compareTypes(path, typesIn(narrows), typesIn(wides)) && slices.Contains(used, false) {
		c.report(Safe, path, pick(c, "has a further alternative", "has lost an alternative"))
	}
}

// partsOf splits branches by type, and also by enum value if byValue is set, since each part may match a different branch of the wide schema.
func partsOf(branches []branch, byValue bool) (parts []branch) {
	var known []rawjson.Value
	for _, b := range branches {
		values, _ := valuesOf(b.node)
		known = append(known, values...)
	}
	for _, b := range branches {
		values, isListed := valuesOf(b.node)
		if !isListed || !byValue {
			values = []rawjson.Value{nil}
		}
		for _, name := range b.types {
			for _, value := range values {
				if value == nil || covers([]string{string(value.Kind())}, name) {
					parts = append(parts, branch{b.node, []string{name}, b.isInner, value, known})
				}
			}
		}
	}
	return parts
}

// fit finds the wide branch that best matches a narrow branch, records the changes between the two, and returns the wide branch's index.
// It returns -1 if no wide branch allows the narrow branch's type.
func (c *comparison) fit(path string, narrow branch, wides []branch) int {
	var best *comparison
	at := -1
	for i, wide := range wides {
		if !covers(wide.types, narrow.types[0]) || best != nil && best.changes == nil || *c.steps > maxSteps {
			continue
		}
		*c.steps++
		trial := &comparison{side: c.side, seen: map[pair]bool{}, outer: c, steps: c.steps}
		if narrow.isInner && wide.isInner {
			trial.compareAnnotations(path, narrow.node, wide.node)
		}
		if trial.compareKeywords(path, narrow, wide.node); best == nil || trial.cost() < best.cost() {
			best, at = trial, i
		}
	}
	if best != nil {
		c.changes = append(c.changes, best.changes...)
		maps.Copy(c.seen, best.seen)
	}
	return at
}

// cost ranks a trial by its most severe change, and then by its number of changes. Lower is better.
func (c *comparison) cost() int {
	worst := -1
	for _, change := range c.changes {
		worst = max(worst, change.Class.rank())
	}
	return worst<<24 + len(c.changes)
}

// compareTypes reports whether two lists of types are equivalent, and records a change if they are not.
func (c *comparison) compareTypes(path string, narrow, wide []string) bool {
	within := func(a, b []string) bool {
		return !slices.ContainsFunc(a, func(name string) bool { return !covers(b, name) })
	}
	if within(narrow, wide) && within(wide, narrow) {
		return true
	}
	c.report(safeIf(within(narrow, wide)), path, fmt.Sprintf("type was %s, and is now %s", typeNames(pick(c, narrow, wide)), typeNames(pick(c, wide, narrow))))
	return false
}

func safeIf(holds bool) Class {
	if holds {
		return Safe
	}
	return Breaking
}

func (c *comparison) compareProperties(path string, narrow, wide *node) {
	inner := func(name string) string { return strings.TrimPrefix(path+"."+name, ".") }
	declared, allowed := narrow.Get("properties").Members(), wide.Get("properties").Members()
	was, is := pick(c, declared, allowed), pick(c, allowed, declared)
	for _, name := range keysOfBoth(declared, allowed) {
		switch {
		case is[name] == nil:
			c.report(Breaking, inner(name), "was removed")
		case was[name] != nil:
			c.compare(inner(name), declared[name], allowed[name])
		case pick(c, narrow, wide).Get("additionalProperties").IsFalse():
			c.report(pick(c, Safe, Notice), inner(name), pick(c, "was added", "was added, which the earlier schema ruled out"))
		case c.side == output && wide.Get("additionalProperties").Members() == nil:
			c.report(Safe, inner(name), "was added")
		default:
			c.report(Notice, inner(name), "was added, where any key was allowed before")
		}
	}
	c.compareRequired(inner, narrow.Value("required").Strings(), wide.Value("required").Strings())
	c.compare(inner("*"), narrow.Get("additionalProperties"), wide.Get("additionalProperties"))
}

func (c *comparison) compareRequired(pathOf func(string) string, narrow, wide []string) {
	const gained, lost = "is now required", "is no longer required"
	for _, name := range wide {
		if !slices.Contains(narrow, name) {
			c.report(Breaking, pathOf(name), pick(c, gained, lost))
		}
	}
	for _, name := range narrow {
		if !slices.Contains(wide, name) {
			c.report(Safe, pathOf(name), pick(c, lost, gained))
		}
	}
}
