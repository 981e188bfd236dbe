package middleware

import (
	"context"

	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

// PrivateToCallers keeps a cache from giving one caller what another was allowed to see.
func PrivateToCallers() relay.Middleware {
	return relay.OnRequests(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		answer, err := next.Exchange(ctx, x)
		if err == nil && x.Origin.Who().Access != nil && x.Request.Method != mcp.CallTool && answer.Result.Get("cacheScope").Is("public") {
			answer = answer.WithResult(answer.Result.WithText("cacheScope", "private"))
		}
		return answer, err
	})
}
