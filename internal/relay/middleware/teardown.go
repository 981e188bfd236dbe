package middleware

import (
	"context"
	"errors"

	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/mcpconn"
)

// TearDown sees to it that a subscription which the host has not ended itself ends
// with notifications/cancelled, as the specification requires, before its answer.
func TearDown() relay.Middleware {
	return relay.OnRequests(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		if x.Request.Method != mcp.Listen {
			return next.Exchange(ctx, x)
		}
		related, isOpen := x.Related, false
		x.Related = func(m *jsonrpc.Message) {
			isOpen = m.Method == mcp.Acknowledged || isOpen && m.Method != mcp.Cancelled
			related(m)
		}
		answer, err := next.Exchange(ctx, x)
		if _, byHost := errors.AsType[mcpconn.Cancellation](context.Cause(ctx)); isOpen && !byHost {
			related(mcp.TearDown(x.Request.ID))
		}
		return answer, err
	})
}
