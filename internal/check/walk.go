package check

// This file goes through a tool's schemas, once for finding and for repairing.

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mcpq/internal/wire/rawjson"
)

// maxDepth is how many schemas within schemas are looked at.
const maxDepth = 64

// A place is one schema within a tool's inputSchema or outputSchema.
type place struct {
	schema, root rawjson.Value
	path         string
	depth        int
	// keyword is that under which it stands, and name its key or index there, if it has one.
	keyword, name string
	isInput       bool
	// isModern is set for the era in which an output need not be an object.
	isModern bool
}

type walk struct {
	rules    []Rule
	item     string
	repairs  bool
	findings []Finding
}

// Repair returns a tool with schemas that the known hosts take, and what it has mended.
func Repair(tool rawjson.Value, isModern bool) (rawjson.Value, []Finding) {
	w := &walk{repairs: true}
	return w.tool(tool, isModern), w.findings
}

func (w *walk) tool(tool rawjson.Value, isModern bool) rawjson.Value {
	if tool.Kind() != rawjson.Object {
		return tool
	}
	w.item = "tool " + tool.Get("name").Text()
	w.rules = slices.DeleteFunc(Rules(), func(r Rule) bool { return r.find == nil || w.repairs && r.repair == nil })
	for _, member := range []string{"inputSchema", "outputSchema"} {
		root := tool.Get(member)
		if root == nil && member == "outputSchema" {
			continue
		}
		switch mended := w.visit(place{schema: root, root: root, path: "/" + member, isInput: member == "inputSchema", isModern: isModern}); {
		case mended == nil:
			tool = tool.Without(member)
		case !bytes.Equal(mended, root):
			tool = tool.With(member, mended)
		}
	}
	return tool
}

// visit returns the very bytes that it was given, unless something has been repaired.
func (w *walk) visit(p place) rawjson.Value {
	for _, rule := range w.rules {
		if what := rule.find(p); what != "" {
			if w.findings = append(w.findings, rule.finding(w.item, p.path, what)); w.repairs {
				p.schema = rule.repair(p)
			}
			if p.depth == 0 { // A reference into what was taken out now dangles.
				p.root = p.schema
			}
		}
		if p.schema == nil {
			return nil
		}
	}
	if p.depth == maxDepth {
		return p.schema
	}
	mended := p.schema
	for key, value := range p.schema.Members() {
		if inner := w.visitKeyword(p, key.Text(), value); !bytes.Equal(inner, value) {
			mended = mended.With(key.Text(), inner)
		}
	}
	return mended
}

func (w *walk) visitKeyword(outer place, keyword string, value rawjson.Value) rawjson.Value {
	visit := func(schema rawjson.Value, names ...string) rawjson.Value {
		p := outer
		p.schema, p.depth, p.keyword, p.name, p.path = schema, p.depth+1, keyword, cmp.Or(names...), p.path+"/"+keyword
		for _, name := range names {
			p.path += "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name)
		}
		return w.visit(p)
	}
	switch holds := holdingOf(keyword); {
	case holds == holdsMap && value.Kind() == rawjson.Object:
		mended := value
		for name, schema := range value.Members() {
			if inner := visit(schema, name.Text()); !bytes.Equal(inner, schema) {
				mended = mended.With(name.Text(), inner)
			}
		}
		return mended
	case (holds == holdsList || keyword == "items") && value.Kind() == rawjson.Array:
		schemas, isMended := slices.Collect(value.Elements()), false
		for i, schema := range schemas {
			schemas[i] = visit(schema, strconv.Itoa(i))
			isMended = isMended || !bytes.Equal(schemas[i], schema)
		}
		if isMended {
			return rawjson.ArrayOf(schemas...)
		}
	case holds == holdsOne:
		return visit(value)
	}
	return value
}

// A holding is the way in which a keyword holds schemas.
type holding int

const (
	holdsNone holding = iota
	holdsOne
	holdsList
	holdsMap
)

func holdingOf(keyword string) holding {
	switch keyword {
	case "items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "propertyNames", "contains", "not", "if", "then", "else":
		return holdsOne
	case "anyOf", "oneOf", "allOf", "prefixItems":
		return holdsList
	case "properties", "patternProperties", "$defs", "definitions", "dependentSchemas":
		return holdsMap
	default:
		return holdsNone
	}
}
