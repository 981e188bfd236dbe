package middleware

import (
	"strings"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
)

// isAmbiguous reports a member that is there twice, or in a spelling that lax parsers accept.
func isAmbiguous(object rawjson.Value, name string) bool {
	count := 0
	for key := range object.Members() {
		text, _, _ := strings.Cut(key.Text(), "\x00")
		if strings.EqualFold(text, name) {
			if count++; count > 1 || !key.Is(name) {
				return true
			}
		}
	}
	return false
}

// hasAmbiguousEnvelope reports a message whose method or params a server might read differently.
func hasAmbiguousEnvelope(m *jsonrpc.Message) bool {
	return isAmbiguous(m.Raw, "method") || isAmbiguous(m.Raw, "params")
}

func ambiguousMessage() error {
	return jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "the message has a repeated or misspelled member")
}
