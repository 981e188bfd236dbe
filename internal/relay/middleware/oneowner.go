package middleware

import (
	"context"

	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
)

// OneOwner has all clients count as one, for callers who are the same person.
// A call that one of them has cancelled then keeps no question from the others.
func OneOwner() relay.Middleware {
	return relay.OnRequests(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		x.Owner = ""
		return next.Exchange(ctx, x)
	})
}
