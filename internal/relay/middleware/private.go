package middleware

import (
	"context"

	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

// PrivateToCallers changes a result's cacheScope from public to private for callers with their own access rules.
// A shared cache could otherwise give one caller what only another may see.
func PrivateToCallers() relay.Middleware {
	return relay.OnRequests(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		answer, err := next.Exchange(ctx, x)
		if err == nil && x.Origin.Who().Access != nil && x.Request.Method != mcp.CallTool && answer.Result.Get("cacheScope").Is("public") {
			answer = answer.WithResult(answer.Result.WithText("cacheScope", "private"))
		}
		return answer, err
	})
}
