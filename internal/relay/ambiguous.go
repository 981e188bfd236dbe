package relay

import (
	"strings"
	"unicode"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// This file refuses the messages that a server with another JSON parser might read differently than mcpq does.

// CheckMembers fails if an object has any of these members twice, or in a spelling that lax parsers accept.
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

// CheckEnvelope fails if a server might take a message for one with another method, or with other params.
func CheckEnvelope(m *jsonrpc.Message) error {
	isMisspelt := !mcp.IsKnownRequest(m.Method) && mcp.IsKnownRequest(strings.ToLower(strings.ToUpper(strings.TrimSpace(m.Method))))
	if isMisspelt || strings.ContainsFunc(m.Method, unicode.IsControl) || m.Method == "" && m.Raw.Get("method") != nil {
		return errAmbiguous()
	}
	return CheckMembers(m.Raw, "method", "params", "result")
}

func errAmbiguous() error {
	return jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "the message has a repeated or misspelled member")
}
