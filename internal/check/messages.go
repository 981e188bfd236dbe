package check

// This file checks a server's messages, results and list items against the rules.

import (
	"math"
	"slices"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

func (s shape) findings(rule, item string, v rawjson.Value) (findings []Finding) {
	s(v, "", func(path, what string) { findings = append(findings, Found(rule, item, path, "%s", what)) })
	return findings
}

// Message checks a message's JSON-RPC envelope.
func Message(m rawjson.Value) []Finding {
	allowed := []string{"jsonrpc", "id", "result"}
	if m.Get("method") != nil {
		allowed = []string{"jsonrpc", "id", "method", "params"}
	} else if m.Get("error").Present() {
		allowed = []string{"jsonrpc", "id", "error"}
	}
	code := satisfying("an integer", func(v rawjson.Value) bool { return v.Kind() == rawjson.Number && v.Float() == math.Trunc(v.Float()) })
	findings := object(members{"params": object()}).findings(Envelope, "server", m)
	if slices.Contains(allowed, "error") {
		findings = object(members{"error": object(members{"code!": code, "message!": text()})}).findings(Envelope, "server", m)
	}
	for _, name := range m.Without(allowed...).Names() {
		findings = append(findings, Found(Envelope, "server", "", "a message has the member %.60q", name))
	}
	return findings
}

// Result checks the shape of a final result. It does not check the items of a list; Items does that.
func Result(method string, result rawjson.Value, isModern bool) []Finding {
	rule := ResultShape
	if method == mcp.Initialize || method == mcp.Discover {
		rule = Handshake
	}
	return resultShape(method, isModern).findings(rule, method, result)
}

// Items checks each item of a list, and also the list as a whole for duplicate names and too many tools.
func Items(list mcp.List, items []rawjson.Value, isModern bool) (findings []Finding) {
	const mostTools = 128
	counts, each := map[string]int{}, itemShape(list)
	for _, item := range items {
		key := item.Get(list.Key).Text()
		name := list.Singular() + " " + key
		findings = append(findings, each.findings(ResultShape, name, item)...)
		if counts[key]++; counts[key] == 2 {
			findings = append(findings, Found(DuplicateName, name, "", "it is listed more than once"))
		}
		if list != mcp.Tools() {
			continue
		}
		if !isPlainName(key, "_-") {
			findings = append(findings, Found(ToolName, name, "/name", "it is %.100q", key))
		}
		if _, err := mcp.ParamHeaders(item); err != nil && isModern {
			findings = append(findings, Found(SchemaInvalid, name, "/inputSchema", "%v", err))
		}
		w := new(walk)
		w.tool(item, isModern)
		findings = append(findings, w.findings...)
	}
	if list == mcp.Tools() && len(items) > mostTools {
		findings = append(findings, Found(TooManyTools, "server", "", "it has %d tools", len(items)))
	}
	return findings
}
