package middleware

import (
	"context"
	"sync"

	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// Record hands on each exchange that gets an answer, and each subscription that ends without one.
type Record struct {
	// Add is called concurrently. Its answer may be nil.
	Add func(request, answer rawjson.Value, related []rawjson.Value)
	// Limit bounds the bytes of one exchange's notifications, and Overflow hears of those that are left out.
	Limit    int
	Overflow func()
}

// Middleware returns the policy.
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
