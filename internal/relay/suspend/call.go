// Package suspend lets code that blocks on a question serve a modern client, to which a server cannot send requests. The work is
// parked while the client's request is answered with input_required. It resumes when the client repeats the request with the answers.
package suspend

import (
	"context"
	"sync/atomic"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/question"
	"mcpq/internal/wire/rawjson"
)

// Work is what a Call does, on a goroutine of its own. Its context has the values of the first request.
type Work func(ctx context.Context, call *Call) (rawjson.Value, error)

// A Call is one piece of work that may outlast several requests of its client,
// one for each round of questions. It is safe for concurrent use.
type Call struct {
	*Desk
	size    int
	cancel  context.CancelCauseFunc
	outcome *wait.Attempt[rawjson.Value]
	// questionTimeout is the timeout that the work set on its latest question with a deadline, or zero.
	questionTimeout atomic.Int64
	// related sends notifications to the client's current request, until that request is answered.
	related wait.Outlet[*jsonrpc.Message]
}

func (c *Call) askAndNoteDeadline(ctx context.Context, requests rawjson.Value) (rawjson.Value, error) {
	if deadline, isSet := ctx.Deadline(); isSet {
		c.questionTimeout.Store(int64(time.Until(deadline)))
	}
	return c.Ask(ctx, requests)
}

// parkTime returns how long the call stays parked. This exceeds the work's own timeout, so that a late client still gets the call's outcome.
func (c *Call) parkTime() time.Duration { return parkTime + time.Duration(c.questionTimeout.Load()) }

// Forward adds a legacy server's request to the call's questions. Unlike Ask it does not block: reply is called with the answer.
func (c *Call) Forward(request *jsonrpc.Message, reply func(context.Context, *jsonrpc.Message) error) error {
	_, err := c.add(question.Question{Request: request, Reply: reply})
	return err
}

// Withdraw removes the forwarded request that has this id.
func (c *Call) Withdraw(id rawjson.Value) {
	c.questions.TakeAll(func(q question.Question) bool { return jsonrpc.Key(q.Request.ID) == jsonrpc.Key(id) })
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

// Questions waits until the call has open questions, and returns them as inputRequests. It returns nil if the call ends first.
func (c *Call) Questions(ctx context.Context) (inputRequests rawjson.Value, err error) {
	defer c.related.Replace(nil)
	err = c.changed.Until(ctx, func() bool {
		if wait.IsClosed(c.outcome.Done()) {
			return true
		}
		inputRequests = c.Open()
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
		_ = q.Fail(context.Background(), relay.ErrHostGone) // If this fails, the cancellation below still unblocks the asker.
	}
	c.cancel(relay.ErrHostGone)
}
