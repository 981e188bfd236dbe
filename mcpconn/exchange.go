package mcpconn

import (
	"context"
	"sync"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// An activeExchange is an exchange under way.
type activeExchange struct {
	Exchange
	wire        *jsonrpc.Message // the request as the server sees it
	id, token   string           // keys of wire's id and progress token
	callerToken rawjson.Value

	mu       sync.Mutex
	finished bool
}

func (c *Conn) exchangeOn(ctx context.Context, s *session, x Exchange) (*jsonrpc.Message, error) {
	e := c.newActiveExchange(x)
	for _, question := range c.router.add(e) {
		e.deliver(question)
	}
	x.Request = e.wire
	x.Related = func(m *jsonrpc.Message) { c.dispatch(s, e, m) }
	answer, err := s.transport.exchange(ctx, x)
	c.router.remove(e, c.opts.Shared, ctx.Err() != nil)
	e.finish()
	if err != nil {
		return nil, err
	}
	return e.answerForCaller(answer), nil
}

func (c *Conn) newActiveExchange(x Exchange) *activeExchange {
	e := &activeExchange{Exchange: x, wire: x.Request, callerToken: x.Request.Params.Get(mcp.Meta, mcp.MetaProgressToken)}
	token := e.callerToken
	if c.opts.Shared {
		if e.wire = e.wire.WithID(c.NewID()); token != nil {
			token = e.wire.ID
			e.wire = e.wire.WithParams(e.wire.Params.WithPath(token, mcp.Meta, mcp.MetaProgressToken))
		}
	}
	e.id, e.token = jsonrpc.Key(e.wire.ID), jsonrpc.Key(token)
	return e
}

func (e *activeExchange) awaits(taskID string) bool {
	return e.Request.Method == mcp.TaskResult && e.Request.Params.Get("taskId").Is(taskID)
}

func (e *activeExchange) finish() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.finished = true
}

func (e *activeExchange) answerForCaller(answer *jsonrpc.Message) *jsonrpc.Message {
	if string(answer.ID) != string(e.Request.ID) {
		answer = answer.WithID(e.Request.ID)
	}
	if e.Request.Method == mcp.Listen && answer.Result.Get(mcp.Meta, mcp.MetaSubscriptionID) != nil {
		answer = answer.WithResult(answer.Result.WithPath(e.Request.ID, mcp.Meta, mcp.MetaSubscriptionID))
	}
	return answer
}

// deliver hands a message to the caller, if that is still there.
func (e *activeExchange) deliver(m *jsonrpc.Message) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.finished || e.Related == nil {
		return false
	}
	e.Related(e.withCallersIDs(m))
	return true
}

func (e *activeExchange) withCallersIDs(m *jsonrpc.Message) *jsonrpc.Message {
	if e.wire == e.Request || m.IsRequest() {
		return m
	}
	if m.Method == mcp.Progress {
		m = m.WithParams(m.Params.With(mcp.MetaProgressToken, e.callerToken))
	}
	if m.Method == mcp.Cancelled && e.Request.Method == mcp.Listen {
		m = m.WithParams(m.Params.With("requestId", e.Request.ID))
	}
	if m.Params.Get(mcp.Meta, mcp.MetaSubscriptionID) != nil {
		m = mcp.OnSubscription(e.Request.ID, m)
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

func (c *Conn) dispatch(s *session, e *activeExchange, m *jsonrpc.Message) {
	if m.Method == mcp.ToolsChanged {
		c.tools.forget()
	}
	if m.IsRequest() {
		c.router.noteQuestion(m, s.transport)
	}
	// A legacy server may announce a change on any stream, but it concerns every listener.
	if m.Params.Get(mcp.Meta, mcp.MetaSubscriptionID) == nil && c.listeners.broadcast(m) && c.opts.Shared {
		return
	}
	switch relay := *c.relay.Load(); {
	case e != nil && e.deliver(m):
	case relay != nil:
		relay(m)
	case c.opts.carriesHosts() && c.router.hold(m):
	default:
		c.Handle(c.life, c.opts.Handler, m)
	}
}
