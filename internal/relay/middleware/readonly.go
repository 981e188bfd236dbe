package middleware

import (
	"context"

	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

// ReadOnly hides and refuses every tool that is not marked read-only, or is nil if
// that is not wanted. It asks for the list before each call, since a server may
// change a tool's mark without saying so.
func ReadOnly(wanted bool) relay.Middleware {
	if !wanted {
		return nil
	}
	return relay.OnMessages(serveReadOnly)
}

func serveReadOnly(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
	name, isCall, err := calledTool(x.Request)
	if isCall && err == nil {
		err = admitIfReadOnly(ctx, x, next, name)
	}
	if err != nil {
		return nil, err
	}
	answer, err := next.Exchange(ctx, x)
	return keepTools(ctx, x.Request, answer, mcp.IsReadOnly), err
}

func admitIfReadOnly(ctx context.Context, x relay.Exchange, next relay.Upstream, name string) error {
	if !x.Request.IsRequest() {
		return denyTool(ctx, name)
	}
	tool, err := relay.FindTool(relay.Guarding(ctx, name), next, x, name)
	if err == nil && !mcp.IsReadOnly(tool) {
		err = denyTool(ctx, name)
	}
	return err
}
