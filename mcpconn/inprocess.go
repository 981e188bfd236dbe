package mcpconn

import (
	"context"

	"mcpq/internal/wire/jsonrpc"
)

// InProcess is a modern server that lives in this process.
type InProcess struct {
	Name string
	// Serve answers one request. It is called concurrently, returns soon after
	// ctx ends, and calls related one message at a time.
	Serve func(ctx context.Context, request *jsonrpc.Message, related func(*jsonrpc.Message)) *jsonrpc.Message
}

func (p InProcess) String() string { return p.Name }

func (p InProcess) dial(_ context.Context, w wiring) (link, error) {
	return inProcessLink{server: p, wiring: w}, nil
}

type inProcessLink struct {
	wiring
	server InProcess
}

func (l inProcessLink) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	l.trace(true, x.Request)
	x.MarkSent()
	answer := l.server.Serve(ctx, x.Request, func(m *jsonrpc.Message) {
		l.trace(false, m)
		x.Related(m)
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	l.trace(false, answer)
	return answer, nil
}

// A modern server is sent no notification but cancellation, which ctx carries.
func (inProcessLink) send(context.Context, *jsonrpc.Message) error { return nil }

func (inProcessLink) transport() Transport { return TransportInProcess }
func (inProcessLink) transient() bool      { return true }
func (inProcessLink) close()               {}
