package target

import (
	"context"
	"sync"

	"mcpq/internal/relay"
	"mcpq/internal/store/background"
	"mcpq/internal/wire/jsonrpc"
)

// This file reports stray output: text on a stdio server's stdout that is not a protocol message. It also covers servers in sessions.

// onStray returns the callback for stray output, or nil if none is needed.
func (o *Opener) onStray() func(text []byte) {
	switch {
	case o.Trace == nil:
		return o.OnStray
	case o.OnStray == nil:
		return o.Trace.RecordStray
	default:
		return func(text []byte) {
			o.Trace.RecordStray(text)
			o.OnStray(text)
		}
	}
}

// askingForStrays returns middleware that fetches a server's new stray output from its session after each request. Output from before the first
// request is skipped. The server wrote the text before its answer, so the session has it by then.
func askingForStrays(session func() *background.Record, key string, onStray func([]byte)) relay.Middleware {
	var mu sync.Mutex
	seen := -1
	catchUp := func(ctx context.Context, isStart bool) {
		mu.Lock()
		defer mu.Unlock()
		if record := session(); record != nil && (!isStart || seen < 0) {
			strays, err := record.Strays(ctx, key)
			if err != nil { // If the session is unreachable, the request fails too and reports it.
				return
			}
			for _, text := range strays.Since(seen) {
				onStray(text)
			}
			seen = strays.Count
		}
	}
	return relay.OnRequests(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		catchUp(ctx, true)
		defer catchUp(ctx, false)
		return next.Exchange(ctx, x)
	})
}
