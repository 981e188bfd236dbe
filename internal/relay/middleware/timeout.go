// Package middleware holds the small, independent middleware that can be put in front of a server, one per file.
// Rule enforcement is in package gate, and the tracking of work is in package ledger.
package middleware

import (
	"context"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

// Timeout limits the time for every request except a subscription, and for delivering a notification or response. Zero means no limit.
func Timeout(limit time.Duration) relay.Middleware {
	if limit <= 0 {
		return nil
	}
	tooSlow := fault.Timeout.Errorf("the server did not answer within %s", units.FormatDuration(limit))
	return relay.OnMessages(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		if !mcp.IsStream(x.Request.Method) {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, limit, tooSlow)
			defer cancel()
		}
		return next.Exchange(ctx, x)
	})
}
