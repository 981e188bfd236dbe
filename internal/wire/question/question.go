// Package question tracks the questions that a server or a local tool has asked a client, until they are answered. Asking
// the user belongs in package ask.
package question

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
)

// defaultLimit is the default limit on open questions. It is far more than a person could be asked at once.
const defaultLimit = 4096

// A Question is a request that waits for its answer.
type Question struct {
	// ID is the id that the answer will have. It may differ from the id of Request.
	ID      rawjson.Value
	Request *jsonrpc.Message
	// Reply takes the answer back to whoever asked.
	Reply func(ctx context.Context, answer *jsonrpc.Message) error

	key string
}

// Fail answers the question with an error.
func (q Question) Fail(ctx context.Context, err error) error {
	return q.Reply(ctx, jsonrpc.NewResponse(q.ID, nil, err))
}

// Pending holds the open questions, oldest first. A question can be taken only once, so it is answered only once. The zero value is empty, and
// it is safe for concurrent use.
type Pending struct {
	// Limit, if set, replaces the default bound on how many may be open.
	Limit int

	mu     sync.Mutex
	open   []Question
	closed error
}

// Add adds a question, and replaces any question with the same id. It fails if too many are open, or after Close.
func (p *Pending) Add(q Question) error {
	q.key = jsonrpc.Key(q.ID)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = slices.DeleteFunc(p.open, func(old Question) bool { return old.key == q.key })
	if limit := cmp.Or(p.Limit, defaultLimit); p.closed != nil || len(p.open) >= limit {
		return cmp.Or(p.closed, fmt.Errorf("%d questions are waiting for the client, which is the limit", limit))
	}
	p.open = append(p.open, q)
	return nil
}

// All returns the open questions.
func (p *Pending) All() []Question {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.open)
}

// Take removes the question with an id.
func (p *Pending) Take(id rawjson.Value) (Question, bool) {
	key := jsonrpc.Key(id)
	if taken := p.TakeAll(func(q Question) bool { return q.key == key }); taken != nil {
		return taken[0], true
	}
	return Question{}, false
}

// TakeAll removes and returns the questions that match. matches runs under a lock, so it must only inspect its argument.
func (p *Pending) TakeAll(matches func(Question) bool) (taken []Question) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = slices.DeleteFunc(p.open, func(q Question) bool {
		match := matches(q)
		if match {
			taken = append(taken, q)
		}
		return match
	})
	return taken
}

// Any matches every question.
func Any(Question) bool { return true }

// Close returns the open questions, and makes later calls of Add fail with err.
func (p *Pending) Close(err error) []Question {
	p.mu.Lock()
	defer p.mu.Unlock()
	open := p.open
	p.open, p.closed = nil, err
	return open
}

// Answer passes a response to whoever asked the question, and reports whether such a question was open.
func (p *Pending) Answer(ctx context.Context, response *jsonrpc.Message) (asked bool, err error) {
	q, asked := p.Take(response.ID)
	if asked {
		err = q.Reply(ctx, response)
	}
	return asked, err
}

// Ask adds a request under its own id, calls send to deliver it, and waits until Answer receives the response. The
// question is withdrawn if ctx ends first.
func (p *Pending) Ask(ctx context.Context, request *jsonrpc.Message, send func(*jsonrpc.Message)) (*jsonrpc.Message, error) {
	answered := make(chan *jsonrpc.Message, 1)
	reply := func(_ context.Context, answer *jsonrpc.Message) error {
		answered <- answer
		return nil
	}
	if err := p.Add(Question{ID: request.ID, Request: request, Reply: reply}); err != nil {
		return nil, err
	}
	defer p.Take(request.ID)
	send(request)
	return wait.On(ctx, answered)
}
