package relay

import (
	"strings"
	"unicode"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// This file refuses the messages that a server with another JSON parser might read differently than mcpq does.

// CheckMembers fails if an object has one of the named keys twice, or in a variant that lax parsers accept: in another case, or followed by a NUL.
func CheckMembers(object rawjson.Value, names ...string) error {
	seen := make([]bool, len(names))
	for key := range object.Members() {
		exact := key.Text()
		lax, _, _ := strings.Cut(exact, "\x00")
		for i, name := range names {
			if !strings.EqualFold(lax, name) {
				continue
			}
			if seen[i] || exact != name {
				return errAmbiguous()
			}
			seen[i] = true
		}
	}
	return nil
}

// CheckEnvelope fails if a server might read a different method, params or result from the message than mcpq does.
func CheckEnvelope(m *jsonrpc.Message) error {
	isMisspelt := !mcp.IsKnownRequest(m.Method) && mcp.IsKnownRequest(strings.ToLower(strings.ToUpper(strings.TrimSpace(m.Method))))
	if isMisspelt || strings.ContainsFunc(m.Method, unicode.IsControl) || m.Method == "" && m.Raw.Get("method") != nil {
		return errAmbiguous()
	}
	return CheckMembers(m.Raw, "method", "params", "result")
}

func errAmbiguous() error {
	return jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "the message is ambiguous: it has a duplicate JSON key, or a misspelled key or method")
}
