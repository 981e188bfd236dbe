package middleware

import (
	"context"
	"maps"
	"sync"

	"mcpq/internal/base/vouch"
	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

// ReadOnly hides and refuses every tool that is not marked read-only, or is nil if
// that is not wanted. It asks for the list before each call, since a server may
// change a tool's mark without saying so.
func ReadOnly(wanted bool) relay.Middleware {
	if !wanted {
		return nil
	}
	return relay.OnMessages(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		return new(marks).serve(ctx, x, next)
	})
}

// ReadOnlyOnOneServer is ReadOnly for everybody, or else for the callers whose rule says so. It does not
// ask again while the server vouches for its list, so all the Upstreams that it wraps must lead to that server.
func ReadOnlyOnOneServer(forEverybody bool) relay.Middleware {
	known := new(marks)
	return relay.OnMessages(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		if rule := caller.Of(ctx).Rule; forEverybody || rule != nil && rule.ReadOnly {
			return known.serve(ctx, x, next)
		}
		return next.Exchange(ctx, x)
	})
}

// marks remembers which of a server's tools were found to be read-only. It is safe for concurrent use.
type marks struct {
	mu       sync.Mutex
	promises map[string]*vouch.Promise
}

func (m *marks) serve(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
	name, isCall, err := calledTool(x.Request)
	if isCall && err == nil {
		err = m.admit(ctx, x, next, name)
	}
	if err != nil {
		return nil, err
	}
	answer, err := next.Exchange(ctx, x)
	return keepTools(ctx, x.Request, answer, mcp.IsReadOnly), err
}

func (m *marks) admit(ctx context.Context, x relay.Exchange, next relay.Upstream, name string) error {
	if !x.Request.IsRequest() {
		return denyTool(ctx, name)
	}
	if m.isStillReadOnly(name) {
		return nil
	}
	asking, promise := vouch.Ask(relay.Guarding(ctx, name))
	switch tool, err := relay.FindTool(asking, next, x, name); {
	case err != nil:
		return err
	case !mcp.IsReadOnly(tool):
		return denyTool(ctx, name)
	case promise.Holds():
		m.remember(name, promise)
	}
	return nil
}

func (m *marks) isStillReadOnly(name string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.promises[name].Holds()
}

// remember also drops what has lapsed, so that it never has more names than the server has tools.
func (m *marks) remember(name string, promise *vouch.Promise) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.promises == nil {
		m.promises = map[string]*vouch.Promise{}
	}
	maps.DeleteFunc(m.promises, func(_ string, p *vouch.Promise) bool { return !p.Holds() })
	m.promises[name] = promise
}
