package middleware

import (
	"strings"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
)

// isAmbiguous reports whether any of these members is there twice, or in a spelling that lax parsers accept.
func isAmbiguous(object rawjson.Value, names ...string) bool {
	seen := make([]bool, len(names))
	for key := range object.Members() {
		exact := key.Text()
		lax, _, _ := strings.Cut(exact, "\x00")
		for i, name := range names {
			if !strings.EqualFold(lax, name) {
				continue
			}
			if seen[i] || exact != name {
				return true
			}
			seen[i] = true
		}
	}
	return false
}

// hasAmbiguousEnvelope reports a message whose method or params a server might read differently.
func hasAmbiguousEnvelope(m *jsonrpc.Message) bool {
	return isAmbiguous(m.Raw, "method", "params")
}

func ambiguousMessage() error {
	return jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "the message has a repeated or misspelled member")
}
