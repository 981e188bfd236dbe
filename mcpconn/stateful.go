package mcpconn

import (
	"cmp"
	"context"
	"sync"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/jsonrpc"
)

// Stateful is a server in this process that is like a Command: each connection
// has one of its own, which may speak either era and may start processes.
type Stateful struct {
	Name string
	// Transient is set if the server's tasks end with the connection.
	Transient bool
	// Open is given the options of the connection, and where to send what belongs to no
	// request. Serve takes every message as Conn.Exchange does, and calls MarkSent.
	Open func(client Options, notify func(*jsonrpc.Message)) (serve ExchangeFunc, stop func())
}

func (s Stateful) String() string { return s.Name }

type statefulTransport struct {
	server Stateful
	serve  ExchangeFunc
	stop   func()
}

func (s Stateful) dial(_ context.Context, hooks transportHooks) (transport, error) {
	if s.Open == nil {
		return nil, fault.Usage.Errorf("the in-process server has nothing to serve with")
	}
	serve, stop := s.Open(*hooks.Options, hooks.receive)
	return &statefulTransport{server: s, serve: serve, stop: sync.OnceFunc(stop)}, nil
}

func (t *statefulTransport) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	answer, err := t.serve(ctx, x)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return answer, nil
}

func (t *statefulTransport) send(ctx context.Context, m *jsonrpc.Message) error {
	_, err := t.serve(ctx, Exchange{Request: m})
	return err
}

func (t *statefulTransport) kind() Transport { return TransportInProcess }
func (t *statefulTransport) transient() bool { return t.server.Transient }
func (t *statefulTransport) close()          { t.stop() }
