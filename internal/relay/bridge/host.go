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

// maxBatch is the most messages in one JSON-RPC batch. Protocol revision 2025-03-26 allows batches.
const maxBatch = 1000

// A Host is a client that keeps a connection or a session. It is safe for concurrent use.
type Host struct {
	bridge *Bridge
	life   context.Context
	// chain is the host's middleware chain, with Host.route at its end.
	chain relay.Upstream
	// notify receives the messages that the server sends outside any request.
	notify func(*jsonrpc.Message)
	// modernCalls counts the modern requests in flight, not including subscriptions.
	modernCalls wait.Count

	mu sync.Mutex
	// session is the Upstream that serves the host's legacy session. It is nil until initialize succeeds.
	session  relay.Upstream
	server   *pool.Opened
	starting bool
	// own is the connection that the host has to itself, if it has one.
	own *pool.Connection
	// failure is why the server cannot be used, or nil.
	failure  error
	requests map[string]context.CancelCauseFunc
}

// NewHost returns a Host for the client that origin identifies, which lasts until life ends. The notify function
// receives the messages that the server sends outside any request.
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

// HandleBatch handles the messages of a batch in order, and returns the batched responses, or nil if there are none.
// Every message uses the origin and callbacks of x. All responses stay in memory until the batch ends, so hold is
// called with the size of each. Once hold returns false, the remaining requests are refused without being run.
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

// Handle handles one message and returns its response, or nil if there is none.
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

// begin registers a request so that the host can cancel it. It returns a nil finish if the id is already in use.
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

// Cancel cancels the request that a cancellation notification names, and reports whether that request was in flight.
func (h *Host) Cancel(notice *jsonrpc.Message) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	cancel := h.requests[jsonrpc.Key(notice.Params.Get("requestId"))]
	if cancel != nil {
		cancel(mcpconn.Cancellation{Notice: notice})
	}
	return cancel != nil
}

// Err returns why the server cannot be used, or nil.
func (h *Host) Err() error {
	_, err := h.state()
	return err
}

// HasLostItsServer reports whether the host has a legacy session whose server is permanently gone.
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

// AwaitClosed waits until the host's private connection, if it has one, is closed. Call it after the host's life has ended.
func (h *Host) AwaitClosed() {
	h.mu.Lock()
	own := h.own
	h.mu.Unlock()
	if own != nil {
		<-own.Closed()
	}
}
