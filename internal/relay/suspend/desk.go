package suspend

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/question"
	"mcpq/internal/wire/rawjson"
)

const maxQuestions = 64

// An Asker sends inputRequests to a client in a single round, and waits for the inputResponses, which have the
// same keys. If a key is empty, the Asker generates one for the client to see.
type Asker func(ctx context.Context, requests rawjson.Value) (responses rawjson.Value, err error)

type askerKey struct{}

// WithAsker returns a context in which Ask calls ask.
func WithAsker(ctx context.Context, ask Asker) context.Context {
	return context.WithValue(ctx, askerKey{}, ask)
}

// AskerOf returns the Asker of the call or the task that ctx belongs to.
func AskerOf(ctx context.Context) Asker {
	if ask, ok := ctx.Value(askerKey{}).(Asker); ok {
		return ask
	}
	return func(context.Context, rawjson.Value) (rawjson.Value, error) {
		return nil, errors.New("cannot ask a question, because no client is available to answer it")
	}
}

// Ask calls the Asker of ctx.
func Ask(ctx context.Context, requests rawjson.Value) (rawjson.Value, error) {
	return AskerOf(ctx)(ctx, requests)
}

// A Desk holds the open questions of one call or task until the client answers them. It is safe for concurrent use.
type Desk struct {
	// meta is the _meta of the client's latest request.
	meta atomic.Pointer[rawjson.Value]
	// changed is signalled when a question is added.
	changed   wait.Signal
	questions question.Pending

	// mu guards keys. It also makes adding a set of questions atomic, so that a client never sees only part of the set.
	mu sync.Mutex
	// keys holds every key ever used. Keys are not reused, so a late answer cannot be mistaken for the answer to a newer question.
	keys map[string]bool
}

// NewDesk returns a Desk for the client who made a request.
func NewDesk(request *jsonrpc.Message) *Desk {
	d := &Desk{keys: map[string]bool{}}
	d.questions.Limit = maxQuestions
	d.meta.Store(new(request.Params.Get(mcp.Meta)))
	return d
}

// Accepts reports whether the client has declared the capability that a question needs.
func (d *Desk) Accepts(request *jsonrpc.Message) bool {
	return mcp.Declares(d.meta.Load().Get(mcp.MetaCapabilities), request)
}

// Ask is an Asker. Its questions are withdrawn if ctx ends first.
func (d *Desk) Ask(ctx context.Context, requests rawjson.Value) (rawjson.Value, error) {
	var all []question.Question
	var answers []chan *jsonrpc.Message
	for key, request := range requests.Members() {
		asked, answer := jsonrpc.NewNotification(request.Get("method").Text(), request.Get("params")), make(chan *jsonrpc.Message, 1)
		if !d.Accepts(asked) {
			return nil, mcp.Undeclared(asked)
		}
		answers = append(answers, answer)
		all = append(all, question.Question{ID: key, Request: asked, Reply: func(_ context.Context, m *jsonrpc.Message) error {
			answer <- m
			return nil
		}})
	}
	ids, err := d.add(all...)
	for _, id := range ids {
		defer d.questions.Take(id)
	}
	responses := rawjson.NewObject()
	for i := 0; i < len(all) && err == nil; i++ {
		var answer *jsonrpc.Message
		if answer, err = wait.On(ctx, answers[i]); err == nil {
			_, err = answer.Outcome()
			responses = responses.With(all[i].ID.Text(), answer.Result)
		}
	}
	return responses, err
}

// add opens the questions and returns their keys. A question's key is its id, unless that is empty or has been used before.
func (d *Desk) add(questions ...question.Question) (ids []rawjson.Value, err error) {
	defer d.changed.Broadcast()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, q := range questions {
		key := q.ID.Text()
		for n := len(d.keys) + 1; key == "" || d.keys[key]; n++ {
			key = "input-" + strconv.Itoa(n)
		}
		d.keys[key], q.ID = true, rawjson.Quote(key)
		if err := d.questions.Add(q); err != nil {
			return ids, err
		}
		ids = append(ids, q.ID)
	}
	return ids, nil
}

// Open returns the open questions as inputRequests, or nil if there are none.
func (d *Desk) Open() (inputRequests rawjson.Value) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, q := range d.questions.All() {
		inputRequests = inputRequests.With(q.ID.Text(), mcp.InputRequest(q.Request.Method, q.Request.Params))
	}
	return inputRequests
}

// Answer delivers the inputResponses of a client's request. A question from Ask stays open until its answer is
// an object. A forwarded request accepts any value, because its server validates the answer.
func (d *Desk) Answer(ctx context.Context, responses rawjson.Value) {
	isAnswered := func(q question.Question) bool {
		response := responses.Get(q.ID.Text())
		return response.Kind() == rawjson.Object || response.Present() && q.Request.IsRequest()
	}
	for _, q := range d.questions.TakeAll(isAnswered) {
		_ = q.Reply(ctx, jsonrpc.NewResponse(q.ID, responses.Get(q.ID.Text()), nil)) // If the asker is gone, the outcome says so.
	}
}
