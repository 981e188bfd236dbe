package translate

import (
	"context"

	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

// underHostsID serves a request that reaches the server under another id, by which the server may name its stream.
func underHostsID(ctx context.Context, x relay.Exchange, serve relay.Func) (*jsonrpc.Message, error) {
	id, related := x.Request.ID, x.Related
	x.Related = func(m *jsonrpc.Message) { related(mcp.WithSubscriptionID(m, id)) }
	answer, err := serve(ctx, x)
	if err != nil {
		return nil, err
	}
	return mcp.WithSubscriptionID(answer, id), nil
}
