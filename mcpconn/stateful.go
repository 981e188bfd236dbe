package mcpconn

import (
	"cmp"
	"context"
	"sync"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
)

// Stateful is a server that runs in this process. As with a Command, each connection gets its own
// instance, which may speak either era and may start processes.
type Stateful struct {
	Name string
	// Transient is set if the server's tasks end with the connection.
	Transient bool
	// Open creates the instance for a connection. It receives the connection's options, and a function for
	// sending messages that belong to no request.
	Open func(client Options, notify func(*jsonrpc.Message)) StatefulServer
}

// A StatefulServer serves one connection.
type StatefulServer interface {
	// Exchange handles every kind of message, as Conn.Exchange does. It must call MarkSent.
	Exchange(context.Context, Exchange) (*jsonrpc.Message, error)
	Close()
}

func (s Stateful) String() string { return s.Name }

// Stateful returns the server behind a connection to a Stateful target, and otherwise nil.
func (c *Conn) Stateful() StatefulServer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t, isStateful := c.current.transport.(*statefulTransport); isStateful {
		return t.server
	}
	return nil
}

type statefulTransport struct {
	server      StatefulServer
	isTransient bool
	closing     sync.Once
}

func (s Stateful) dial(_ context.Context, hooks transportHooks) (transport, error) {
	if s.Open == nil {
		return nil, fault.Usage.Errorf("the in-process server has no Open function")
	}
	return &statefulTransport{server: s.Open(*hooks.Options, hooks.receive), isTransient: s.Transient}, nil
}

func (t *statefulTransport) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	answer, err := t.server.Exchange(ctx, x)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return answer, nil
}

// send uses the operator as the origin, because the message has either passed the gates already or comes from the connection itself.
func (t *statefulTransport) send(ctx context.Context, m *jsonrpc.Message) error {
	_, err := t.server.Exchange(ctx, Exchange{Request: m, Origin: caller.Operator()})
	return err
}

func (t *statefulTransport) kind() Transport { return TransportInProcess }
func (t *statefulTransport) transient() bool { return t.isTransient }
func (t *statefulTransport) close()          { t.closing.Do(t.server.Close) }
