package client

import (
	"context"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/mcpconn"
)

// watchBacklog is how many unread changes are buffered.
const watchBacklog = 10000

// Follow listens for changes in the background, and sends them on the returned channel. The returned context ends when listening stops.
func (c *Client) Follow(ctx context.Context, filter mcp.Filter) (_ context.Context, _ <-chan *jsonrpc.Message, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	changes, done := make(chan *jsonrpc.Message, watchBacklog), make(chan struct{})
	listener := mcpconn.Listener{Filter: filter}
	listener.Ready = func(agreed mcp.Filter) {
		switch refused := slices.DeleteFunc(slices.Clone(filter.URIs), func(uri string) bool { return slices.Contains(agreed.URIs, uri) }); {
		case len(refused) > 0:
			cancel(fault.Usage.Errorf("the server does not report changes to %s", strings.Join(refused, ", ")))
		case agreed.Empty():
			cancel(fault.Usage.Errorf("there is nothing to watch; name a resource that the server reports changes to"))
		default:
			c.opts.Streams.Notef("watching")
		}
	}
	listener.Changed = func(m *jsonrpc.Message) {
		select {
		case changes <- m:
		default:
			if ctx.Err() == nil { // Warn now, since a reader that stays blocked would never see the error.
				c.opts.Streams.Warn("changes are being lost")
			}
			cancel(fault.Output.Errorf("the reader has fallen %d changes behind", watchBacklog))
		}
	}
	go func() {
		defer close(done)
		cancel(c.explain(c.Conn.Listen(ctx, listener)))
	}()
	return ctx, changes, func() {
		cancel(nil)
		<-done
	}
}
