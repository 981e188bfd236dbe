package mcpconn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/question"
	"mcpq/internal/wire/rawjson"
)

const (
	// maxInputRounds limits a call's rounds of input. maxRepeatedRounds limits the rounds that have the same question keys as the previous one.
	maxInputRounds, maxRepeatedRounds = 1000, 32
	maxAnswering                      = 256
	// maxUnanswered is how many requests a server may send without reading the answers, before reading pauses.
	maxUnanswered = 4096
)

// Handler handles the notifications and questions that a server sends during a call. Every field is optional.
type Handler struct {
	// Notify receives notifications, such as progress and logs.
	Notify func(*jsonrpc.Message)
	// Answer returns the result for a question: elicitation, sampling or roots.
	// It may be called concurrently. In the modern era, a question has no id.
	Answer func(ctx context.Context, question *jsonrpc.Message) (rawjson.Value, error)
	// TaskStatus receives each status update of a task that is being awaited.
	TaskStatus func(task rawjson.Value)
	// Sent and Origin are as in Exchange. Without an Origin, the request is the program's own.
	Sent   func()
	Origin *Origin
}

func (h Handler) answer(ctx context.Context, asked *jsonrpc.Message) (rawjson.Value, error) {
	switch {
	case asked.Method == mcp.Ping:
		return rawjson.NewObject(), nil
	case h.Answer == nil:
		return nil, jsonrpc.MethodNotFound(asked.Method)
	default:
		return h.Answer(ctx, asked)
	}
}

// Handle passes a notification or a request from the server to h. It answers a request in the background, and normally returns at once.
func (c *Conn) Handle(ctx context.Context, h Handler, m *jsonrpc.Message) {
	if !m.IsRequest() {
		if h.Notify != nil {
			h.Notify(m)
		}
		return
	}
	answer, pauses := h.answer, c.unanswered.Add(1) > maxUnanswered
	if c.answering.Add(1) > maxAnswering || pauses {
		answer = refuseOneTooMany
	}
	reply := func() {
		defer c.unanswered.Add(-1)
		result, err := answer(ctx, m)
		c.answering.Add(-1)
		c.Reply(m, result, err)
	}
	if pauses {
		reply()
		return
	}
	go reply()
}

func refuseOneTooMany(context.Context, *jsonrpc.Message) (rawjson.Value, error) {
	return nil, jsonrpc.Errorf(jsonrpc.CodeInternal, "more than %d requests are waiting for the client to answer", maxAnswering)
}

// Call sends a request on mcpq's own behalf and returns its result. If a modern server asks for input, Call answers
// with h and repeats the request. The result may announce a task; see AwaitTask. A server's error is a *jsonrpc.Error.
func (c *Conn) Call(ctx context.Context, method string, params rawjson.Value, h Handler) (rawjson.Value, error) {
	if !c.Server().Modern() {
		return c.round(ctx, method, params, h)
	}
	return c.callInRounds(ctx, method, c.stamp(params), h)
}

func (c *Conn) callInRounds(ctx context.Context, method string, params rawjson.Value, h Handler) (rawjson.Value, error) {
	over, next := make(chan struct{}), params
	defer close(over)
	var keys []string
	for round, repeats := 0, 0; ; round++ {
		answering, withdraw := context.WithCancel(ctx)
		defer withdraw()
		inRound := question.WithRound(ctx, question.Round{Over: over, Withdraw: withdraw})
		result, err := withVersionRetry(func() (rawjson.Value, error) { return c.round(inRound, method, next, h) })
		if round > 0 {
			err = fault.Begun(err)
		}
		if err != nil || !result.Get(mcp.ResultType).Is(mcp.ResultInputRequired) {
			return result, err
		}
		before := keys
		if keys = result.Get("inputRequests").Names(); round == 0 || slices.Equal(keys, before) {
			repeats++
		}
		if round+1 == maxInputRounds || repeats == maxRepeatedRounds {
			return nil, fault.Protocol.Errorf("the server still asks for input after %d rounds", round+1)
		}
		responses, err := answerAll(answering, h, result.Get("inputRequests"))
		if answering.Err() != nil && ctx.Err() == nil { // The questions were withdrawn because the call has ended. The next round fetches its outcome.
			responses, err = rawjson.NewObject(), nil
		}
		if err == nil && responses == nil {
			err = wait.For(ctx, min(wait.Backoff(round), time.Second)) // With no questions, the server only wants to be polled later.
		}
		if err != nil {
			return nil, err
		}
		next = params.Without("inputResponses", "requestState").
			With("inputResponses", responses).With("requestState", result.Get("requestState"))
	}
}

// Ping checks that the server responds. An error answer from the server counts as a response.
func (c *Conn) Ping(ctx context.Context) error {
	method := mcp.Ping
	if c.Server().Modern() {
		method = mcp.Discover
	}
	_, err := c.Call(ctx, method, nil, Handler{})
	switch rpc, answered := errors.AsType[*jsonrpc.Error](err); {
	case !answered:
		return err
	case rpc.Relayed() != nil:
		return rpc.Relayed()
	default:
		return nil
	}
}

// round sends one request. It retries a list, a resource read or a task poll once after a temporary network failure.
func (c *Conn) round(ctx context.Context, method string, params rawjson.Value, h Handler) (rawjson.Value, error) {
	result, err := c.request(ctx, method, params, h)
	if _, isList := mcp.ListOf(method); isTemporary(err) && (isList || method == mcp.ReadResource || method == mcp.GetTask) {
		return c.request(ctx, method, params, h)
	}
	return result, err
}

func (c *Conn) request(ctx context.Context, method string, params rawjson.Value, h Handler) (rawjson.Value, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answer, err := c.Exchange(ctx, Exchange{
		Request: jsonrpc.NewRequest(c.NewID(), method, params),
		Related: func(m *jsonrpc.Message) { c.Handle(ctx, h, m) },
		Sent:    h.Sent,
		Origin:  cmp.Or(h.Origin, caller.Operator()),
	})
	if err != nil {
		return nil, err
	}
	return answer.Outcome()
}

// stamp adds the _meta fields that every modern request carries, without overwriting any that params already has.
func (c *Conn) stamp(params rawjson.Value) rawjson.Value {
	meta := params.Get(mcp.Meta).
		WithDefault(mcp.MetaVersion, rawjson.Quote(mcp.ModernVersion)).
		WithDefault(mcp.MetaClientInfo, c.opts.ClientInfo).
		WithDefault(mcp.MetaCapabilities, mcp.WithTasks(c.opts.Capabilities))
	if c.opts.LogLevel != "" {
		meta = meta.WithDefault(mcp.MetaLogLevel, rawjson.Quote(c.opts.LogLevel))
	}
	return params.With(mcp.Meta, meta)
}

// answerAll returns the inputResponses for inputRequests, or nil if there are none.
func answerAll(ctx context.Context, h Handler, requests rawjson.Value) (rawjson.Value, error) {
	var responses rawjson.Value
	for key, request := range requests.Members() {
		method := request.Get("method").Text()
		response, err := h.answer(ctx, jsonrpc.NewNotification(method, request.Get("params")))
		if jsonrpc.HasCode(err, jsonrpc.CodeMethodNotFound) {
			return nil, fault.Input.Errorf("the server needs %s, which this client does not offer", method)
		}
		if err != nil {
			return nil, err
		}
		responses = responses.With(key.Text(), response)
	}
	return responses, nil
}
