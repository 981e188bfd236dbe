package mcpconn

import (
	"context"
	"sync"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// A flight is an exchange under way.
type flight struct {
	Exchange
	wire        *jsonrpc.Message // the request as the server sees it
	id, token   string           // keys of wire's id and progress token
	callerToken rawjson.Value

	mu     sync.Mutex
	landed bool
}

func (c *Conn) fly(ctx context.Context, s *session, x Exchange) (*jsonrpc.Message, error) {
	f := c.newFlight(x)
	for _, question := range c.router.add(f) {
		f.take(question)
	}
	x.Request = f.wire
	x.Related = func(m *jsonrpc.Message) { c.dispatch(s, f, m) }
	answer, err := s.link.exchange(ctx, x)
	c.router.remove(f, c.opts.Shared, ctx.Err() != nil)
	f.land()
	if err != nil {
		return nil, err
	}
	return f.answerForCaller(answer), nil
}

func (c *Conn) newFlight(x Exchange) *flight {
	f := &flight{Exchange: x, wire: x.Request, callerToken: x.Request.Params.Get(mcp.Meta, mcp.MetaProgressToken)}
	token := f.callerToken
	if c.opts.Shared {
		if f.wire = f.wire.WithID(c.NewID()); token != nil {
			token = f.wire.ID
			f.wire = f.wire.WithParams(f.wire.Params.WithPath(token, mcp.Meta, mcp.MetaProgressToken))
		}
	}
	f.id, f.token = jsonrpc.Key(f.wire.ID), jsonrpc.Key(token)
	return f
}

func (f *flight) awaits(taskID string) bool {
	return f.Request.Method == mcp.TaskResult && f.Request.Params.Get("taskId").Is(taskID)
}

func (f *flight) land() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.landed = true
}

func (f *flight) answerForCaller(answer *jsonrpc.Message) *jsonrpc.Message {
	if string(answer.ID) != string(f.Request.ID) {
		answer = answer.WithID(f.Request.ID)
	}
	if f.Request.Method == mcp.Listen && answer.Result.Get(mcp.Meta, mcp.MetaSubscriptionID) != nil {
		answer = answer.WithResult(answer.Result.WithPath(f.Request.ID, mcp.Meta, mcp.MetaSubscriptionID))
	}
	return answer
}

// take hands a message to the caller, if that is still there.
func (f *flight) take(m *jsonrpc.Message) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.landed || f.Related == nil {
		return false
	}
	f.Related(f.withCallersIDs(m))
	return true
}

func (f *flight) withCallersIDs(m *jsonrpc.Message) *jsonrpc.Message {
	if f.wire == f.Request || m.IsRequest() {
		return m
	}
	if m.Method == mcp.Progress {
		m = m.WithParams(m.Params.With(mcp.MetaProgressToken, f.callerToken))
	}
	if m.Method == mcp.Cancelled && f.Request.Method == mcp.Listen {
		m = m.WithParams(m.Params.With("requestId", f.Request.ID))
	}
	if m.Params.Get(mcp.Meta, mcp.MetaSubscriptionID) != nil {
		m = mcp.OnSubscription(f.Request.ID, m)
	}
	return m
}

// receive takes a message that the transport could not tie to an exchange.
func (c *Conn) receive(s *session, m *jsonrpc.Message) {
	switch relay := *c.relay.Load(); {
	case !m.IsResponse():
		c.dispatch(s, c.router.find(m), m)
	case !m.ID.Present() && relay != nil: // an error about something that the host sent
		relay(m)
	default:
		c.router.answeredLate(m.ID)
		c.opts.verbosef("ignored an answer to request %s, which nobody waits for", m.ID)
	}
}

func (c *Conn) dispatch(s *session, f *flight, m *jsonrpc.Message) {
	if m.Method == mcp.ToolsChanged {
		c.catalog.forget()
	}
	if m.IsRequest() {
		c.router.noteQuestion(m, s.link)
	}
	// A legacy server may announce a change on any stream, but it concerns every listener.
	if m.Params.Get(mcp.Meta, mcp.MetaSubscriptionID) == nil && c.listeners.broadcast(m) && c.opts.Shared {
		return
	}
	switch relay := *c.relay.Load(); {
	case f != nil && f.take(m):
	case relay != nil:
		relay(m)
	case c.opts.carriesOthers() && c.router.hold(m):
	default:
		c.Handle(c.life, c.opts.Handler, m)
	}
}
