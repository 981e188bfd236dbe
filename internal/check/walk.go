package check

// This file goes through a tool's schemas, once for finding and for repairing.

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/schemadoc"
)

// maxDepth is how many schemas within schemas are looked at.
const maxDepth = 64

// A place is one schema within a tool's inputSchema or outputSchema.
type place struct {
	schema rawjson.Value
	root   *document
	path   string
	depth  int
	// keyword is that under which it stands, and name its key or index there, if it has one.
	keyword, name string
	isInput       bool
	// isModern is set for the era in which an output need not be an object.
	isModern bool
}

type node = schemadoc.Node[struct{}]

// A document is a whole inputSchema or outputSchema.
type document struct {
	*node
	// hasAnchors and hasIDs report the keywords that give a schema another name than its place.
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
	// onlyErrors passes over the rules that are warnings.
	onlyErrors bool
	findings   []Finding
}

// Repair returns a tool with schemas that the known hosts take, and what it has mended.
func Repair(tool rawjson.Value, isModern bool) (rawjson.Value, []Finding) {
	w := &walk{repairs: true}
	return w.tool(tool, isModern), w.findings
}

// RepairErrors is Repair for only what makes a client refuse the whole list. It also leaves out the members that have the wrong type.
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

// visit returns the very bytes that it was given, unless something has been repaired.
func (w *walk) visit(p place) rawjson.Value {
	for _, rule := range w.rules {
		if what := rule.find(p); what != "" {
			if w.findings = append(w.findings, rule.finding(w.item, p.path, what)); w.repairs {
				p.schema = rule.repair(p)
			}
			if p.depth == 0 { // A reference into what was taken out now dangles.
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
