package check

// This file walks a tool's schemas. Checking and repairing share the same walk.

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/schemadoc"
)

// maxDepth is how many levels of nested schemas are checked.
const maxDepth = 64

// A place is one schema within a tool's inputSchema or outputSchema.
type place struct {
	schema rawjson.Value
	root   *document
	path   string
	depth  int
	// keyword is the parent's keyword that holds this schema, such as "properties". name is the schema's key or index under it, if any.
	keyword, name string
	isInput       bool
	// isModern is set in the modern era, in which a tool's output need not be an object.
	isModern bool
}

type node = schemadoc.Node[struct{}]

// A document is a whole inputSchema or outputSchema.
type document struct {
	*node
	// hasAnchors and hasIDs report whether the document has an anchor or a nested $id. A $ref may use those instead of a JSON Pointer.
	hasAnchors, hasIDs func() bool
}

func newDocument(raw rawjson.Value) *document {
	root := schemadoc.New[struct{}](raw)
	schemas := sync.OnceValue(root.Schemas)
	has := func(isIt func(*node) bool) func() bool {
		return sync.OnceValue(func() bool { return slices.ContainsFunc(schemas(), isIt) })
	}
	return &document{
		node:       root,
		hasAnchors: has(func(n *node) bool { return n.Get("$anchor") != nil || n.Get("$dynamicAnchor") != nil }),
		hasIDs:     has(func(n *node) bool { return n != root && n.Value("$id").Kind() == rawjson.String }),
	}
}

type walk struct {
	rules   []Rule
	item    string
	repairs bool
	// onlyErrors skips the rules whose severity is Warning.
	onlyErrors bool
	findings   []Finding
}

// Repair rewrites a tool's schemas so that the known hosts accept them. It returns the tool, and a finding for each repair.
func Repair(tool rawjson.Value, isModern bool) (rawjson.Value, []Finding) {
	w := &walk{repairs: true}
	return w.tool(tool, isModern), w.findings
}

// RepairErrors is like Repair, but fixes only what makes a client reject the whole tool list.
// It also removes members of the tool that have the wrong type.
func RepairErrors(tool rawjson.Value, isModern bool) (rawjson.Value, []Finding) {
	w := &walk{repairs: true, onlyErrors: true}
	w.findings = itemShape(mcp.Tools()).findings(ResultShape, "tool "+tool.Get("name").Text(), tool)
	for _, f := range w.findings {
		switch path := strings.Split(f.Path, "/")[1:]; {
		case len(path) == 2 && tool.Get(path[0]).Kind() == rawjson.Object:
			tool = tool.With(path[0], tool.Get(path[0]).Without(path[1]))
		case len(path) > 0:
			tool = tool.Without(path[0])
		}
	}
	return w.tool(tool, isModern), w.findings
}

func (w *walk) tool(tool rawjson.Value, isModern bool) rawjson.Value {
	if tool.Kind() != rawjson.Object {
		return tool
	}
	w.item = "tool " + tool.Get("name").Text()
	w.rules = slices.DeleteFunc(Rules(), func(r Rule) bool {
		return r.find == nil || w.repairs && r.repair == nil || w.onlyErrors && r.Severity != Error
	})
	for _, member := range []string{"inputSchema", "outputSchema"} {
		root := tool.Get(member)
		if root == nil && member == "outputSchema" {
			continue
		}
		switch mended := w.visit(place{schema: root, root: newDocument(root), path: "/" + member, isInput: member == "inputSchema", isModern: isModern}); {
		case mended == nil:
			tool = tool.Without(member)
		case !bytes.Equal(mended, root):
			tool = tool.With(member, mended)
		}
	}
	return tool
}

// visit applies the rules to a schema and its subschemas. If nothing is repaired, it returns the original bytes unchanged.
func (w *walk) visit(p place) rawjson.Value {
	for _, rule := range w.rules {
		if what := rule.find(p); what != "" {
			if w.findings = append(w.findings, rule.finding(w.item, p.path, what)); w.repairs {
				p.schema = rule.repair(p)
			}
			if p.depth == 0 { // The repair may have removed the target of a $ref, so resolve references against the new root.
				p.root = newDocument(p.schema)
			}
		}
		if p.schema == nil {
			return nil
		}
	}
	if p.depth == maxDepth {
		return p.schema
	}
	return schemadoc.MapInner(p.schema, func(step schemadoc.Step, schema rawjson.Value) rawjson.Value {
		inner := p
		inner.schema, inner.depth, inner.keyword, inner.name, inner.path = schema, p.depth+1, step.Keyword, step.Name, p.path+step.String()
		return w.visit(inner)
	})
}
