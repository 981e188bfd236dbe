// Package suspend lets work that blocks on a question serve a modern client,
// which cannot be sent a request. The work waits while the client's request is
// answered with input_required, and goes on when the client comes back.
package suspend

import (
	"context"
	"strconv"
	"sync/atomic"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/question"
	"mcpq/internal/wire/rawjson"
)

const maxQuestions = 64

// Work is what a Call does, on a goroutine of its own. Its context has the values of the first request.
type Work func(ctx context.Context, call *Call) (rawjson.Value, error)

// A Call is one piece of work that may outlast several requests of its client,
// one for each round of questions. It is safe for concurrent use.
type Call struct {
	size    int
	cancel  context.CancelCauseFunc
	outcome *wait.Attempt[rawjson.Value]

	questions question.Pending
	asked     atomic.Int64
	// changed tells of a new question, and of the outcome.
	changed wait.Signal

	// meta is that of the client's latest request, and related leads to it until that is answered.
	meta    atomic.Pointer[rawjson.Value]
	related wait.Outlet[*jsonrpc.Message]
}

type callKey struct{}

// Ask puts a question to the client of the Work that ctx belongs to, and waits for its answer.
func Ask(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error) {
	request := jsonrpc.NewNotification(method, params)
	c, _ := ctx.Value(callKey{}).(*Call) // Outside any Work, there is nobody to ask.
	if c == nil || !c.Accepts(request) {
		return nil, relay.NotDeclared(request)
	}
	answer, err := c.questions.Ask(ctx, request.WithID(c.nextID()), func(*jsonrpc.Message) { c.changed.Broadcast() })
	if err != nil {
		return nil, err
	}
	return answer.Outcome()
}

// Accepts reports whether the client has said that it can take a question.
func (c *Call) Accepts(request *jsonrpc.Message) bool {
	return mcp.Declares(c.meta.Load().Get(mcp.MetaCapabilities), request)
}

// Forward is Ask for a server's request, and does not wait: reply is given the answer.
func (c *Call) Forward(request *jsonrpc.Message, reply func(context.Context, *jsonrpc.Message) error) error {
	defer c.changed.Broadcast()
	return c.questions.Add(question.Question{ID: c.nextID(), Request: request, Reply: reply})
}

// Withdraw takes back the forwarded request with an id.
func (c *Call) Withdraw(id rawjson.Value) {
	c.questions.TakeAll(func(q question.Question) bool { return jsonrpc.Key(q.Request.ID) == jsonrpc.Key(id) })
}

func (c *Call) nextID() rawjson.Value {
	return rawjson.Quote("input-" + strconv.FormatInt(c.asked.Add(1), 10))
}

// Notify passes on the progress and logs that the client's current request wants. Between requests they are dropped.
func (c *Call) Notify(m *jsonrpc.Message) {
	meta := *c.meta.Load()
	switch token := meta.Get(mcp.MetaProgressToken); {
	case m.Method == mcp.Progress && token != nil:
		c.related.Send(m.WithParams(m.Params.With(mcp.MetaProgressToken, token)))
	case m.Method == mcp.Log && mcp.WantsLog(meta.Get(mcp.MetaLogLevel).Text(), m.Params.Get("level").Text()),
		m.Params.Get(mcp.Meta, mcp.MetaSubscriptionID) != nil:
		c.related.Send(m)
	}
}

// Answer takes the inputResponses of a client's request.
func (c *Call) Answer(ctx context.Context, responses rawjson.Value) {
	for _, q := range c.questions.TakeAll(func(q question.Question) bool { return responses.Get(q.ID.Text()).Present() }) {
		_ = q.Reply(ctx, jsonrpc.NewResponse(q.ID, responses.Get(q.ID.Text()), nil)) // If the asker is gone, the outcome says so.
	}
}

// Questions waits for the call to end, or returns its open questions as inputRequests.
func (c *Call) Questions(ctx context.Context) (inputRequests rawjson.Value, err error) {
	defer c.related.Replace(nil)
	err = c.changed.Until(ctx, func() bool {
		if wait.IsClosed(c.outcome.Done()) {
			return true
		}
		for _, q := range c.questions.All() {
			request := rawjson.NewObject().WithText("method", q.Request.Method).With("params", q.Request.Params)
			inputRequests = inputRequests.With(q.ID.Text(), request)
		}
		return inputRequests != nil
	})
	return inputRequests, err
}

func (c *Call) attach(x relay.Exchange) {
	c.meta.Store(new(x.Request.Params.Get(mcp.Meta)))
	c.related.Replace(x.Related)
}

// abandon ends a call whose client never came back.
func (c *Call) abandon() {
	for _, q := range c.questions.Close(relay.ErrHostGone) {
		_ = q.Fail(context.Background(), relay.ErrHostGone) // The cancellation below reaches an asker that this does not.
	}
	c.cancel(relay.ErrHostGone)
}
