package bridge

import (
	"context"
	"sync"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/pool"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// maxBatch bounds the messages in one of the batches that 2025-03-26 allows.
const maxBatch = 1000

// A Host is a client that keeps a connection or a session. It is safe for concurrent use.
type Host struct {
	bridge *Bridge
	life   context.Context
	// chain ends at route.
	chain relay.Upstream
	// notify takes what the server sends outside any request.
	notify func(*jsonrpc.Message)
	// modernCalls counts the modern requests in flight, but for subscriptions.
	modernCalls wait.Count

	mu sync.Mutex
	// session is the server's side of a legacy session, once there is one.
	session  relay.Upstream
	server   *pool.Opened
	starting bool
	// own is the connection that the host has to itself, if it has one.
	own *pool.Connection
	// failure is why the server cannot be used, if that is so.
	failure  error
	requests map[string]context.CancelCauseFunc
}

// NewHost returns a Host that lasts until life ends. Notify takes what the server sends outside any request, which is for origin.
func (b *Bridge) NewHost(life context.Context, origin *caller.Origin, notify func(*jsonrpc.Message)) *Host {
	h := &Host{bridge: b, life: life, requests: map[string]context.CancelCauseFunc{}}
	connection := origin.Client
	if b.opts.SharesLegacy {
		connection = ""
	}
	h.chain = relay.Chain(relay.Func(h.route), b.newChain(connection, relay.Func(h.route), h.catalog)...)
	h.notify = func(m *jsonrpc.Message) {
		b.reads.Observe(m)
		if b.Ledger.Observe(origin.Owner(), m); !b.gate.Hides(origin.Caller, m) {
			notify(m)
		}
	}
	return h
}

// HandleBatch takes the messages of a batch in turn, and returns what to answer, if anything.
// X gives the callbacks for each. Hold is told the size of each answer, since all are
// kept until the last, and the requests that come after it has said no are not run.
func (h *Host) HandleBatch(ctx context.Context, messages []*jsonrpc.Message, x relay.Exchange, hold func(size int) bool) *jsonrpc.Message {
	if len(messages) > maxBatch {
		return h.bridge.Refuse(x.Origin.Who(), new(jsonrpc.Message), jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "a batch may hold up to %d messages", maxBatch))
	}
	answers, hasRoom := make([]*jsonrpc.Message, len(messages)), true
	for i, m := range messages {
		if x.Request = m; !hasRoom && m.IsRequest() && m.Valid() {
			answers[i] = h.bridge.Refuse(x.Origin.Who(), m, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "not run, because the batch's answers are too large; send it again"))
		} else if answers[i] = h.Handle(ctx, x); answers[i] != nil {
			hasRoom = hold(len(answers[i].Raw))
		}
	}
	if joined := jsonrpc.Batch(answers); joined != nil {
		return &jsonrpc.Message{Raw: joined}
	}
	return nil
}

// Handle takes one message, and returns what to answer, if anything.
func (h *Host) Handle(ctx context.Context, x relay.Exchange) *jsonrpc.Message {
	switch m := x.Request; {
	case !m.Valid():
		return h.bridge.Refuse(x.Origin.Who(), &jsonrpc.Message{ID: jsonrpc.FromOutline(m.Raw).ID}, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "not a JSON-RPC 2.0 message"))
	case m.Method == mcp.Cancelled && h.Cancel(m):
		return nil
	case m.IsRequest():
		var finish func()
		if ctx, finish = h.begin(ctx, m.ID); finish == nil {
			return h.bridge.Refuse(x.Origin.Who(), m, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "a request with this id is still in flight"))
		}
		defer finish()
	}
	return h.bridge.serve(ctx, x, h.chain)
}

// begin makes a request one that can be cancelled. Finish is nil if its id is in use.
func (h *Host) begin(ctx context.Context, id rawjson.Value) (_ context.Context, finish func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := jsonrpc.Key(id)
	if h.requests[key] != nil {
		return ctx, nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	h.requests[key] = cancel
	return ctx, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.requests, key)
		cancel(nil)
	}
}

// Cancel reports whether the notice is about a request in flight.
func (h *Host) Cancel(notice *jsonrpc.Message) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	cancel := h.requests[jsonrpc.Key(notice.Params.Get("requestId"))]
	if cancel != nil {
		cancel(mcpconn.Cancellation{Notice: notice})
	}
	return cancel != nil
}

// Err returns why the server cannot be used, if that is so.
func (h *Host) Err() error {
	_, err := h.state()
	return err
}

// HasLostItsServer reports a legacy session whose server is gone for good.
func (h *Host) HasLostItsServer() bool {
	session, err := h.state()
	return session != nil && err != nil
}

func (h *Host) state() (relay.Upstream, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.session, h.failure
}

func (h *Host) setFailure(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failure = err
}

// AwaitClosed returns, once the host's life has ended, when its own server is gone.
func (h *Host) AwaitClosed() {
	h.mu.Lock()
	own := h.own
	h.mu.Unlock()
	if own != nil {
		<-own.Closed()
	}
}
