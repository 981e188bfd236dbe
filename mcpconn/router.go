package mcpconn

import (
	"context"
	"maps"
	"sync"
	"time"

	"mcpq/internal/jsonrpc"
	"mcpq/internal/mcp"
	"mcpq/internal/rawjson"
)

const (
	// echoTime is how long a cancelled call is assumed to go on speaking.
	echoTime = 5 * time.Second

	// maxOpenQuestions bounds the server requests that wait for an answer.
	maxOpenQuestions = 4096
)

// router ties what a server sends to the exchange that it belongs to. Only
// Streamable HTTP says so by itself.
type router struct {
	mu        sync.Mutex
	byID      map[string]*flight
	byToken   map[string]*flight
	calls     map[*flight]bool     // those that a server may have questions about
	cancelled map[string]time.Time // by owner
	questions map[string]link      // by id: the link on which each was asked
}

// A flight is an exchange under way.
type flight struct {
	Exchange
	wire        *jsonrpc.Message // the request as the server sees it
	id, token   string           // keys of wire's id and progress token
	callerToken rawjson.Value

	mu     sync.Mutex
	landed bool
}

func (c *Conn) route(ctx context.Context, s *session, x Exchange) (*jsonrpc.Message, error) {
	f := c.newFlight(x)
	c.router.add(f)
	x.Request = f.wire
	x.Related = func(m *jsonrpc.Message) { c.dispatch(s, f, m) }
	answer, err := s.link.exchange(ctx, x)
	c.router.remove(f, c.opts.Shared && ctx.Err() != nil)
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

func (f *flight) answerForCaller(answer *jsonrpc.Message) *jsonrpc.Message {
	if string(answer.ID) != string(f.Request.ID) {
		answer = answer.WithID(f.Request.ID)
	}
	if f.Request.Method == mcp.Listen && answer.Result.Get(mcp.Meta, mcp.MetaSubscriptionID) != nil {
		answer = answer.WithResult(answer.Result.WithPath(f.Request.ID, mcp.Meta, mcp.MetaSubscriptionID))
	}
	return answer
}

// take hands a message to the caller, under the ids that the caller knows.
func (f *flight) take(m *jsonrpc.Message) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.landed || f.Related == nil:
		return false
	case f.wire == f.Request:
	case m.Method == mcp.Progress:
		m = m.WithParams(m.Params.With(mcp.MetaProgressToken, f.callerToken))
	case m.Params.Get(mcp.Meta, mcp.MetaSubscriptionID) != nil:
		m = mcp.OnSubscription(f.Request.ID, m)
	case m.Method == mcp.Cancelled && f.Request.Method == mcp.Listen:
		m = m.WithParams(m.Params.With("requestId", f.Request.ID))
	}
	f.Related(m)
	return true
}

// receive takes a message that the transport could not tie to an exchange.
func (c *Conn) receive(s *session, m *jsonrpc.Message) { c.dispatch(s, c.router.find(m), m) }

func (c *Conn) dispatch(s *session, f *flight, m *jsonrpc.Message) {
	if m.Method == mcp.ToolsChanged {
		c.catalog.forget()
	}
	if m.IsRequest() {
		c.router.noteQuestion(m.ID, s.link)
	}
	// A legacy server may announce a change on any stream, but it concerns every listener.
	if m.Params.Get(mcp.Meta, mcp.MetaSubscriptionID) == nil && c.listeners.broadcast(m) && c.opts.Shared {
		return
	}
	switch {
	case f != nil && f.take(m):
	case c.opts.Relay != nil:
		c.opts.Relay(m)
	default:
		c.Handle(c.life, c.opts.Handler, m)
	}
}

func (r *router) add(f *flight) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byID == nil {
		r.byID, r.byToken, r.calls = map[string]*flight{}, map[string]*flight{}, map[*flight]bool{}
		r.cancelled = map[string]time.Time{}
	}
	r.byID[f.id] = f
	if f.token != "" {
		r.byToken[f.token] = f
	}
	if mcp.MayAskForInput(f.Request.Method) {
		r.calls[f] = true
	}
}

func (r *router) remove(f *flight, cancelled bool) {
	r.mu.Lock()
	if cancelled && r.calls[f] {
		r.forgetOldCancellations()
		r.cancelled[f.Owner] = time.Now()
	}
	delete(r.byID, f.id)
	delete(r.byToken, f.token)
	delete(r.calls, f)
	r.mu.Unlock()

	f.mu.Lock()
	defer f.mu.Unlock()
	f.landed = true
}

func (r *router) forgetOldCancellations() {
	maps.DeleteFunc(r.cancelled, func(_ string, at time.Time) bool { return time.Since(at) > echoTime })
}

func (r *router) find(m *jsonrpc.Message) *flight {
	r.mu.Lock()
	defer r.mu.Unlock()
	subscription := m.Params.Get(mcp.Meta, mcp.MetaSubscriptionID)
	task := m.Params.Get(mcp.Meta, mcp.MetaRelatedTask, "taskId")
	switch {
	case m.Method == mcp.Progress:
		return r.byToken[jsonrpc.Key(m.Params.Get(mcp.MetaProgressToken))]
	case subscription != nil:
		return r.byID[jsonrpc.Key(subscription)]
	case task != nil:
		return r.awaiting(task.Text())
	case m.Method == mcp.Cancelled:
		if f := r.byID[jsonrpc.Key(m.Params.Get("requestId"))]; f != nil && f.Request.Method == mcp.Listen {
			return f
		}
		return r.onlyCall()
	case m.IsRequest() && m.Method != mcp.Ping, m.Method == mcp.Log, m.Method == mcp.ElicitationDone:
		return r.onlyCall()
	default:
		return nil
	}
}

func (r *router) awaiting(taskID string) *flight {
	for f := range r.calls {
		if f.Request.Method == mcp.TaskResult && f.Request.Params.Get("taskId").Is(taskID) {
			return f
		}
	}
	return nil
}

// onlyCall returns the one call that a message can be about, if there is just
// one. Somebody else's call that was cancelled a moment ago counts as a second.
func (r *router) onlyCall() *flight {
	if len(r.calls) != 1 {
		return nil
	}
	var only *flight
	for only = range r.calls {
		break
	}
	r.forgetOldCancellations()
	for owner := range r.cancelled {
		if owner != only.Owner {
			return nil
		}
	}
	return only
}

func (r *router) noteQuestion(id rawjson.Value, asker link) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.questions == nil || len(r.questions) >= maxOpenQuestions {
		r.questions = map[string]link{}
	}
	r.questions[jsonrpc.Key(id)] = asker
}

// askedBy returns, once, the link that waits for the answer with this id.
func (r *router) askedBy(id rawjson.Value) link {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := jsonrpc.Key(id)
	defer delete(r.questions, key)
	return r.questions[key]
}
