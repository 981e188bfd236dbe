package mcpconn

import (
	"context"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/question"
	"mcpq/internal/wire/rawjson"
)

// An activeExchange is an exchange under way.
type activeExchange struct {
	Exchange
	wire        *jsonrpc.Message // wire is the request as the server sees it.
	id, token   string           // These are the keys of wire's id and progress token.
	callerToken rawjson.Value
	// related forwards to the caller's Related until the exchange is over.
	related wait.Outlet[*jsonrpc.Message]
}

func (c *Conn) exchangeOn(ctx context.Context, s *mcpSession, x Exchange) (*jsonrpc.Message, error) {
	e := c.newActiveExchange(x)
	for _, waiting := range c.router.add(e) {
		e.deliver(waiting.Request)
	}
	x.Request = e.wire
	x.Related = func(m *jsonrpc.Message) { c.dispatch(s, e, m) }
	answer, err := s.transport.exchange(ctx, x)
	c.router.remove(e, c.opts.Bridge.Shared, ctx.Err() != nil)
	e.related.Replace(nil)
	if err != nil {
		return nil, c.opts.withHint(err)
	}
	return e.answerForCaller(answer), nil
}

func (c *Conn) newActiveExchange(x Exchange) *activeExchange {
	e := &activeExchange{Exchange: x, wire: x.Request, related: wait.NewOutlet(x.Related), callerToken: x.Request.Params.Get(mcp.Meta, mcp.MetaProgressToken)}
	token := e.callerToken
	if c.opts.Bridge.Shared {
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

func (e *activeExchange) answerForCaller(answer *jsonrpc.Message) *jsonrpc.Message {
	if string(answer.ID) == string(e.Request.ID) {
		return answer
	}
	return mcp.WithSubscriptionID(answer.WithID(e.Request.ID), e.Request.ID)
}

// deliver passes a message to the caller's Related. It returns false if the exchange is over.
func (e *activeExchange) deliver(m *jsonrpc.Message) bool {
	return e.related.Send(e.withCallersIDs(m))
}

func (e *activeExchange) withCallersIDs(m *jsonrpc.Message) *jsonrpc.Message {
	if m.IsRequest() {
		return m
	}
	if m.Method == mcp.Progress && e.wire != e.Request {
		m = m.WithParams(m.Params.With(mcp.MetaProgressToken, e.callerToken))
	}
	if m.Method == mcp.Cancelled && e.Request.Method == mcp.Listen {
		m = m.WithParams(m.Params.With("requestId", e.Request.ID))
	}
	return mcp.WithSubscriptionID(m, e.Request.ID)
}

// receive handles a message that the transport could not match to an exchange.
func (c *Conn) receive(s *mcpSession, m *jsonrpc.Message) {
	switch relay := *c.relay.Load(); {
	case !m.IsResponse():
		c.dispatch(s, c.router.find(m), m)
	case !m.ID.Present() && relay != nil: // It is an error about something that the host sent.
		relay(m)
	default:
		c.router.answeredLate(m.ID)
		c.opts.verbosef("ignored an answer to request %s, which nobody waits for", m.ID)
	}
}

func (c *Conn) dispatch(s *mcpSession, e *activeExchange, m *jsonrpc.Message) {
	if m.Method == mcp.ToolsChanged {
		c.tools.forget()
	}
	if m.IsRequest() {
		c.noteQuestion(m, s)
	}
	// A legacy server may announce a change on any stream, but it concerns every listener.
	if m.Params.Get(mcp.Meta, mcp.MetaSubscriptionID) == nil && c.listeners.broadcast(m) && c.opts.Bridge.Shared {
		return
	}
	switch relay := *c.relay.Load(); {
	case e != nil && e.deliver(m):
	case relay != nil:
		relay(m)
	case c.opts.Bridge.carriesHosts() && c.router.hold(m):
	default:
		c.Handle(c.life, c.opts.Handler, m)
	}
}

// noteQuestion records the session on which a server's request must be answered. If too many questions
// are open, a host is not answering them. They are then all dropped to make room for this one.
func (c *Conn) noteQuestion(request *jsonrpc.Message, s *mcpSession) {
	for q := (question.Question{ID: request.ID, Request: request, Reply: s.transport.send}); c.questions.Add(q) != nil; {
		c.questions.TakeAll(question.Any)
	}
}
