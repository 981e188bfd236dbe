package proxy

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

const (
	maxParked = 1024
	// maxParkedBytes bounds their requests.
	maxParkedBytes = 128 << 20
	parkTime       = 5 * time.Minute
)

// A liveCall is one request to a legacy server that may outlast several
// requests of a modern host: one for each round of questions.
type liveCall struct {
	z      *modernizer
	method string
	size   int
	cancel context.CancelCauseFunc
	asked  chan struct{}
	done   chan struct{}
	result rawjson.Value
	err    error

	mu        sync.Mutex
	meta      rawjson.Value          // of the host's latest request
	related   func(*jsonrpc.Message) // nil between rounds
	questions []question
	count     int
}

type question struct {
	key     string
	request *jsonrpc.Message
}

func (z *modernizer) start(x mcpconn.Exchange, method string, params rawjson.Value) *liveCall {
	ctx, cancel := context.WithCancelCause(z.life)
	call := &liveCall{z: z, method: method, size: len(x.Request.Raw), cancel: cancel, asked: make(chan struct{}, 1), done: make(chan struct{})}
	call.attach(x)
	// The host is free to use its id and token again while this call is parked.
	id := z.conn.NewID()
	if params.Get(mcp.Meta, mcp.MetaProgressToken) != nil {
		params = params.WithPath(id, mcp.Meta, mcp.MetaProgressToken)
	}
	x.Request, x.Related = jsonrpc.NewRequest(id, method, params), call.receive
	go func() {
		defer close(call.done)
		defer cancel(nil)
		answer, err := z.conn.Exchange(ctx, x)
		if call.err = err; err == nil {
			call.result, call.err = answer.Outcome()
		}
	}()
	return call
}

func (c *liveCall) attach(x mcpconn.Exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.meta, c.related = x.Request.Params.Get(mcp.Meta), x.Related
}

// next waits for the call to end, or returns its open questions as inputRequests.
func (c *liveCall) next(ctx context.Context) (questions rawjson.Value, err error) {
	defer c.attachNobody()
	for {
		select {
		case <-c.done:
			return nil, nil
		default:
		}
		if questions := c.openQuestions(); questions != nil {
			return questions, nil
		}
		select {
		case <-c.done:
		case <-c.asked:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (c *liveCall) attachNobody() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.related = nil
}

func (c *liveCall) openQuestions() (questions rawjson.Value) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, q := range c.questions {
		questions = questions.With(q.key, rawjson.NewObject().WithText("method", q.request.Method).With("params", q.request.Params))
	}
	return questions
}

// answer passes the host's inputResponses to the server.
func (c *liveCall) answer(responses rawjson.Value) {
	for _, q := range c.takeQuestions(func(q question) bool { return responses.Get(q.key).Present() }) {
		c.z.conn.Reply(q.request, responses.Get(q.key), nil)
	}
}

func (c *liveCall) takeQuestions(wanted func(question) bool) (taken []question) {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken = slices.DeleteFunc(slices.Clone(c.questions), func(q question) bool { return !wanted(q) })
	c.questions = slices.DeleteFunc(c.questions, wanted)
	return taken
}

func (c *liveCall) receive(m *jsonrpc.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	token := c.meta.Get(mcp.MetaProgressToken)
	switch {
	case m.IsRequest():
		c.addQuestion(m)
	case m.Method == mcp.Cancelled:
		withdrawn := jsonrpc.Key(m.Params.Get("requestId"))
		c.questions = slices.DeleteFunc(c.questions, func(q question) bool { return jsonrpc.Key(q.request.ID) == withdrawn })
	case c.related == nil:
	case m.Method == mcp.Progress && token != nil:
		c.related(m.WithParams(m.Params.With(mcp.MetaProgressToken, token)))
	case m.Method == mcp.Log && mcp.WantsLog(c.meta.Get(mcp.MetaLogLevel).Text(), m.Params.Get("level").Text()):
		c.related(m)
	}
}

func (c *liveCall) addQuestion(request *jsonrpc.Message) {
	const maxQuestions = 64
	ownRoots := request.Method == mcp.ListRoots && c.z.roots != nil
	if ownRoots || !mcp.MayAskForInput(c.method) || len(c.questions) >= maxQuestions || !mcp.Declares(c.meta.Get(mcp.MetaCapabilities), request) {
		c.z.conn.Handle(c.z.life, mcpconn.Handler{Answer: func(context.Context, *jsonrpc.Message) (rawjson.Value, error) {
			if ownRoots {
				return c.z.roots, nil
			}
			return nil, notDeclared(request)
		}}, request)
		return
	}
	c.count++
	c.questions = append(c.questions, question{"input-" + strconv.Itoa(c.count), request})
	select {
	case c.asked <- struct{}{}:
	default:
	}
}

// abandon ends a call whose host never came back.
func (c *liveCall) abandon() {
	for _, q := range c.takeQuestions(func(question) bool { return true }) {
		c.z.conn.Reply(q.request, nil, errHostGone)
	}
	c.cancel(errHostGone)
}

// parking holds live calls between rounds.
type parking struct {
	mu    sync.Mutex
	spots map[string]*spot
	bytes int
}

// A claim is what a request must show to be given a parked call.
type claim struct{ owner, method, name string }

type spot struct {
	claim  claim
	call   *liveCall
	expiry *time.Timer
}

// park returns the random ticket that take wants.
func (p *parking) park(c claim, call *liveCall) (string, error) {
	ticket := rand.Text()
	return ticket, p.parkAs(ticket, c, call)
}

func (p *parking) parkAs(ticket string, c claim, call *liveCall) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.spots) >= maxParked || p.bytes >= maxParkedBytes || p.spots[ticket] != nil {
		go call.abandon()
		return errors.New("too many calls are waiting for input; try again later")
	}
	if p.spots == nil {
		p.spots = map[string]*spot{}
	}
	p.bytes += call.size
	p.spots[ticket] = &spot{claim: c, call: call, expiry: time.AfterFunc(parkTime, func() { p.drop(ticket) })}
	return nil
}

// find returns a call and leaves it parked.
func (p *parking) find(ticket string, c claim) *liveCall {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.spots[ticket]; s != nil && s.claim == c {
		s.expiry.Reset(parkTime)
		return s.call
	}
	return nil
}

// take returns a call, once.
func (p *parking) take(ticket string, c claim) *liveCall {
	return p.remove(ticket, func(s *spot) bool { return s.claim == c })
}

func (p *parking) drop(ticket string) {
	if call := p.remove(ticket, func(*spot) bool { return true }); call != nil {
		call.abandon()
	}
}

func (p *parking) remove(ticket string, allowed func(*spot) bool) *liveCall {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.spots[ticket]
	if s == nil || !allowed(s) {
		return nil
	}
	s.expiry.Stop()
	p.bytes -= s.call.size
	delete(p.spots, ticket)
	return s.call
}
