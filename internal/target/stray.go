package target

import (
	"context"
	"sync"

	"mcpq/internal/relay"
	"mcpq/internal/store/background"
	"mcpq/internal/wire/jsonrpc"
)

// This file passes on what a stdio server writes among its messages, also if it runs in a session.

// onStray returns who hears of such text, or nil if nobody does.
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

// askingForStrays asks a session, after each request, for what its server has written since the first one.
// The server wrote that before its answer, so the session has it by then.
func askingForStrays(session func() *background.Record, key string, hear func([]byte)) relay.Middleware {
	var mu sync.Mutex
	seen := -1
	catchUp := func(ctx context.Context, isStart bool) {
		mu.Lock()
		defer mu.Unlock()
		if record := session(); record != nil && (!isStart || seen < 0) {
			strays, err := record.Strays(ctx, key)
			if err != nil { // A session that does not answer has failed the request too.
				return
			}
			for _, text := range strays.Since(seen) {
				hear(text)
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
