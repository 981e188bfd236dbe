package middleware

import (
	"context"
	"errors"

	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/mcpconn"
)

// TearDown sends notifications/cancelled before the response when a subscription ends without the host
// cancelling it, as the specification requires.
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
