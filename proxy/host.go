package proxy

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// maxBatch bounds the messages in one of the batches that 2025-03-26 allows.
const maxBatch = 1000

// A host is a client that keeps a connection or a session. Its methods are safe
// for concurrent use.
type host struct {
	relay      *relay
	id, caller string
	// notify takes what the server sends outside any request.
	notify func(*jsonrpc.Message)
	life   context.Context
	end    context.CancelCauseFunc

	mu       sync.Mutex
	backend  backend
	starting bool
	fault    error // why the server cannot be used, if that is so
	requests map[string]context.CancelCauseFunc
	// own is the connection that the host has to itself, if it has one.
	own *upstream
}

// A backend is the server's side of a legacy session.
type backend interface {
	Exchange(context.Context, mcpconn.Exchange) (*jsonrpc.Message, error)
	Send(context.Context, *jsonrpc.Message) error
}

func (r *relay) newHost(caller string, notify func(*jsonrpc.Message)) *host {
	h := &host{relay: r, id: rand.Text(), caller: caller, requests: map[string]context.CancelCauseFunc{}}
	h.notify = func(m *jsonrpc.Message) {
		r.reads.observe(m)
		notify(m)
	}
	h.life, h.end = context.WithCancelCause(r.life)
	return h
}

// handleAll takes a message or a batch, and returns what to answer, if anything.
// X gives the callbacks for each request.
func (h *host) handleAll(ctx context.Context, messages []*jsonrpc.Message, batch bool, x mcpconn.Exchange) *jsonrpc.Message {
	if len(messages) > maxBatch {
		return jsonrpc.NewResponse(nil, nil, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "a batch may hold up to %d messages", maxBatch))
	}
	answers := make([]*jsonrpc.Message, len(messages))
	for i, m := range messages {
		x.Request = m
		answers[i] = h.handle(ctx, x)
	}
	if !batch {
		return answers[0]
	}
	if joined := jsonrpc.Batch(answers); joined != nil {
		return &jsonrpc.Message{Raw: joined}
	}
	return nil
}

func (h *host) handle(ctx context.Context, x mcpconn.Exchange) *jsonrpc.Message {
	m := x.Request
	switch {
	case !m.Valid():
		return invalidMessage(m)
	case m.Method == mcp.Cancelled && h.cancel(m):
		return nil
	case !m.IsRequest():
		h.pass(ctx, m)
		return nil
	}
	ctx, finish, err := h.begin(ctx, m.ID)
	if err != nil {
		return failure(m, err)
	}
	defer finish()
	x.Owner = h.id
	return h.relay.serve(ctx, h.caller, x, h.forward)
}

func invalidMessage(m *jsonrpc.Message) *jsonrpc.Message {
	return jsonrpc.NewResponse(jsonrpc.FromOutline(m.Raw).ID, nil, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "not a JSON-RPC 2.0 message"))
}

func (h *host) begin(ctx context.Context, id rawjson.Value) (context.Context, func(), error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := jsonrpc.Key(id)
	if h.requests[key] != nil {
		return nil, nil, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "a request with this id is still in flight")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	h.requests[key] = cancel
	return ctx, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.requests, key)
		cancel(nil)
	}, nil
}

// cancel reports whether the notice is about a request in flight.
func (h *host) cancel(notice *jsonrpc.Message) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	cancel := h.requests[jsonrpc.Key(notice.Params.Get("requestId"))]
	if cancel != nil {
		cancel(mcpconn.Cancellation{Notice: notice})
	}
	return cancel != nil
}

func (h *host) state() (backend, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.backend, h.fault
}

func (h *host) setFault(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fault = err
}

// pass forwards a notification or a response.
func (h *host) pass(ctx context.Context, m *jsonrpc.Message) {
	backend, _ := h.state()
	err := h.relay.Tools.admit(m)
	if err == nil && backend != nil {
		err = backend.Send(ctx, m)
	}
	if err != nil {
		h.relay.Log.Debug("dropped a message from the host", "method", m.Method, "error", err)
	}
}

func (h *host) forward(ctx context.Context, x mcpconn.Exchange) (*jsonrpc.Message, error) {
	switch backend, fault := h.state(); {
	case h.relay.oneHost && mcp.IsModern(x.Request):
		return h.forwardModern(ctx, x)
	case x.Request.Method == mcp.Initialize:
		return h.initialize(ctx, x.Request)
	case backend != nil:
		return backend.Exchange(ctx, x)
	case fault != nil:
		return nil, fault
	case x.Request.Method == mcp.Ping:
		return respond(x.Request, nil, nil)
	default:
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "send initialize first, or put %s in _meta", mcp.MetaVersion)
	}
}

// forwardModern serves the modern host on stdio, to which the connection belongs.
func (h *host) forwardModern(ctx context.Context, x mcpconn.Exchange) (*jsonrpc.Message, error) {
	if err := checkModern(x.Request); err != nil {
		return nil, err
	}
	u := h.relay.shared(modernEra, func(opts *mcpconn.Options) {
		meta := x.Request.Params.Get(mcp.Meta)
		opts.ClientInfo, opts.Capabilities = meta.Get(mcp.MetaClientInfo).Or(opts.ClientInfo), meta.Get(mcp.MetaCapabilities)
		opts.ForHost, opts.OnLost = true, h.onLost
		opts.Handler.Notify = func(m *jsonrpc.Message) {
			if m.Method != mcp.Progress && m.Method != mcp.ResourceUpdated && !mcp.AllLists().Accepts(m) {
				h.notifyIfModern(m)
			}
		}
	})
	if x.Request.Method == mcp.Discover {
		x.MarkSent() // An initialize that follows it must not wait, or it could not take over.
	}
	_, err := u.await(ctx)
	if ctx.Err() == nil && h.relay.current(modernEra) == u && (err != nil || u.conn.Err() == nil) {
		h.setFault(err)
	}
	if err != nil {
		return nil, err
	}
	return u.modern(ctx, x)
}

// notifyIfModern passes on what a modern server says outside any request. A
// modern host has no place for what a legacy server says there.
func (h *host) notifyIfModern(m *jsonrpc.Message) {
	if u := h.relay.current(modernEra); u != nil && u.isOpen() && u.conn.Server().Modern() {
		h.notify(m)
	}
}

func (h *host) onLost(err error, forGood bool) {
	if forGood {
		h.setFault(err)
	}
}

func (h *host) initialize(ctx context.Context, request *jsonrpc.Message) (*jsonrpc.Message, error) {
	h.mu.Lock()
	again := h.starting || h.backend != nil
	h.starting = true
	h.mu.Unlock()
	if again {
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "the session is already initialized")
	}
	backend, answer, err := h.openBackend(ctx, request)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.starting, h.backend, h.fault = false, backend, err
	return answer, err
}

func (h *host) openBackend(ctx context.Context, initialize *jsonrpc.Message) (backend, *jsonrpc.Message, error) {
	u, greeted := h.upstreamFor(initialize)
	if greeted { // Only the session's end may abandon its server's start.
		ctx = context.WithoutCancel(ctx)
	}
	if _, err := u.await(ctx); err != nil {
		return nil, nil, err
	}
	if server := u.conn.Server(); greeted && !server.Modern() {
		return u.conn, server.Greeting, nil
	}
	g, answer := newGuest(h, u.conn, initialize)
	return g, answer, nil
}

// upstreamFor also reports whether the server is sent this very initialize.
func (h *host) upstreamFor(initialize *jsonrpc.Message) (u *upstream, greeted bool) {
	if h.relay.Sharing != ShareNothing {
		return h.relay.shared(legacyEra, nil), false
	}
	if u := h.relay.current(modernEra); u != nil && h.relay.oneHost && h.relay.startsProcesses() {
		select {
		case u.takeover <- mcpconn.Takeover{Initialize: initialize, Relay: h.notify}:
			return u, true
		case <-u.opened:
		}
		// A legacy server that was greeted without this host's capabilities has to start again.
		if u.isOpen() && u.conn.Err() == nil && (u.conn.Server().Modern() || initialize.Params.Get("capabilities").Names() == nil) {
			return u, false
		}
	}
	opts := h.relay.Conn
	opts.Initialize, opts.ForHost, opts.OnLost, opts.Relay = initialize, true, h.onLost, h.notify
	h.mu.Lock()
	defer h.mu.Unlock()
	h.own = h.relay.private(h.life, opts)
	return h.own, true
}

// awaitClosed returns, once the host has ended, when its own server is gone.
func (h *host) awaitClosed() {
	h.mu.Lock()
	own := h.own
	h.mu.Unlock()
	if own != nil {
		<-own.closed
	}
}

// errHostGone answers a question that the host can no longer be asked.
var errHostGone = errors.New("the client has gone")
