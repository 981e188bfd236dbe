package mcpconn

import (
	"strings"
	"testing"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

func TestOnlyWhatMayWriteEarnsTimeToSave(t *testing.T) {
	tools := rawjson.Value(`{"read": {"annotations": {"readOnlyHint": true}}, "write": {"annotations": {"idempotentHint": true}}}`)
	for request, want := range map[string]bool{
		"tools/list": false, "resources/read": false, "notifications/initialized": false, "tools/call read": false,
		"tools/call write": true, "tools/call unlisted": true, "novel/method": true,
	} {
		server := &stdioTransport{sharedStream: newSharedStream(transportHooks{knownTool: func(name string) rawjson.Value { return tools.Get(name) }})}
		method, name, _ := strings.Cut(request, " ")
		server.noteEffect(jsonrpc.NewRequest(rawjson.Int(1), method, rawjson.NewObject().WithText("name", name)))
		server.noteEffect(jsonrpc.NewRequest(rawjson.Int(2), mcp.Ping, nil))
		if server.mayBeSaving.Load() != want {
			t.Errorf("after %s, mayBeSaving should be %t", request, want)
		}
	}
}
