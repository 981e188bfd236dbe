package mcpconn

import (
	"cmp"
	"context"

	"mcpq/internal/base/backlog"
	"mcpq/internal/base/fault"
	"mcpq/internal/wire/jsonrpc"
)

// InProcess is a modern server that lives in this process.
type InProcess struct {
	Name string
	// Exchange answers one request. It is called concurrently, returns soon after
	// its context ends, and calls Related one message at a time.
	Exchange ExchangeFunc
}

func (p InProcess) String() string { return p.Name }

func (p InProcess) dial(_ context.Context, hooks transportHooks) (transport, error) {
	if p.Exchange == nil {
		return nil, fault.Usage.Errorf("the in-process server has no Exchange function")
	}
	return inProcessTransport{server: p, transportHooks: hooks}, nil
}

type inProcessTransport struct {
	transportHooks
	server InProcess
}

func (t inProcessTransport) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	t.trace(true, x.Request)
	x.MarkSent()
	related := x.Related
	x.Related = func(m *jsonrpc.Message) {
		t.trace(false, m)
		related(m)
	}
	answer, err := t.server.Exchange(backlog.With(ctx, t.Bridge.Backlog), x)
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return nil, err
	}
	t.trace(false, answer)
	return answer, nil
}

// send does nothing. The only notification that a modern server needs is cancellation, and the exchange's context carries that.
func (inProcessTransport) send(context.Context, *jsonrpc.Message) error { return nil }

func (inProcessTransport) kind() Transport { return TransportInProcess }
func (inProcessTransport) transient() bool { return true }
func (inProcessTransport) close()          {}
