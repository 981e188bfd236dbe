package translate

import (
	"context"

	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

// underHostsID serves a request that is forwarded under a different id. The server may use that id as the
// subscription id, so underHostsID restores the host's id in the related messages and in the response.
func underHostsID(ctx context.Context, x relay.Exchange, serve relay.Func) (*jsonrpc.Message, error) {
	id, related := x.Request.ID, x.Related
	x.Related = func(m *jsonrpc.Message) { related(mcp.WithSubscriptionID(m, id)) }
	answer, err := serve(ctx, x)
	if err != nil {
		return nil, err
	}
	return mcp.WithSubscriptionID(answer, id), nil
}
