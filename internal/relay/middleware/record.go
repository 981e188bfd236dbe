package middleware

import (
	"context"
	"sync"

	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// Record passes each answered request to Add, for a recording. It also passes on subscriptions that end without an answer.
type Record struct {
	// Add is called concurrently. The answer is nil for a subscription that ended without one.
	Add func(request, answer rawjson.Value, related []rawjson.Value)
	// Limit is the most bytes of notifications that are recorded for one exchange. Overflow is called for an exchange that exceeds it.
	Limit    int
	Overflow func()
}

// Middleware returns the middleware that does the recording.
func (r Record) Middleware() relay.Middleware {
	return relay.OnRequests(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		var mu sync.Mutex
		var related []rawjson.Value
		size, passOn := 0, x.Related
		if passOn != nil {
			x.Related = func(m *jsonrpc.Message) {
				mu.Lock()
				size += len(m.Raw)
				if size <= r.Limit || m.IsRequest() {
					related = append(related, m.Raw)
				}
				mu.Unlock()
				passOn(m)
			}
		}
		answer, err := next.Exchange(ctx, x)
		mu.Lock()
		whole, hasOverflowed := related, size > r.Limit
		mu.Unlock()
		if hasOverflowed {
			r.Overflow()
		}
		if err == nil {
			r.Add(x.Request.Raw, answer.Raw, whole)
		} else if mcp.IsStream(x.Request.Method) && whole != nil {
			r.Add(x.Request.Raw, nil, whole)
		}
		return answer, err
	})
}
