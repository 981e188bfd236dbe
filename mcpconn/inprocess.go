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

func (p InProcess) dial(_ context.Context, w transportHooks) (transport, error) {
	return inProcessTransport{server: p, transportHooks: w}, nil
}

type inProcessTransport struct {
	transportHooks
	server InProcess
}

func (t inProcessTransport) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	t.trace(true, x.Request)
	x.MarkSent()
	answer := t.server.Serve(ctx, x.Request, func(m *jsonrpc.Message) {
		t.trace(false, m)
		x.Related(m)
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	t.trace(false, answer)
	return answer, nil
}

// A modern server is sent no notification but cancellation, which ctx carries.
func (inProcessTransport) send(context.Context, *jsonrpc.Message) error { return nil }

func (inProcessTransport) kind() Transport { return TransportInProcess }
func (inProcessTransport) transient() bool { return true }
func (inProcessTransport) close()          {}
