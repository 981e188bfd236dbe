package bridge

import (
	"cmp"
	"context"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/relay/pool"
	"mcpq/internal/relay/translate"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/mcpconn"
)

// route is the end of a host's chain. It picks the Upstream that suits the message.
func (h *Host) route(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	switch session, failure := h.state(); {
	case x.Request.IsRequest() && h.bridge.opts.OneHost && mcp.IsModern(x.Request):
		return h.serveModern(ctx, x)
	case x.Request.IsRequest() && x.Request.Method == mcp.Initialize:
		return h.initialize(ctx, x.Request)
	case session != nil:
		return session.Exchange(ctx, x)
	case !x.Request.IsRequest():
		return nil, nil
	case failure != nil:
		return nil, fault.NotRun(failure)
	case x.Request.Method == mcp.Ping:
		return relay.Respond(x.Request, nil, nil)
	default:
		return nil, errNotInitialized()
	}
}

func errNotInitialized() error {
	return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "send initialize first, or put %s in _meta", mcp.MetaVersion)
}

// catalog is the catalog.Source of the connection that route picks.
func (h *Host) catalog(ctx context.Context, x relay.Exchange) (catalog.Catalog, error) {
	if h.bridge.opts.OneHost && mcp.IsModern(x.Request) {
		return catalogOf(h.modernServer(ctx, x))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.server == nil {
		return nil, cmp.Or(h.failure, errNotInitialized())
	}
	return catalog.Of(h.server.Conn), nil
}

// serveModern serves a modern request from the stdio host, which has the connection to itself.
func (h *Host) serveModern(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	if !mcp.IsStream(x.Request.Method) {
		h.modernCalls.Begin()
		defer h.modernCalls.End()
	}
	server, err := h.modernServer(ctx, x)
	if err != nil {
		return nil, fault.NotRun(err)
	}
	return server.Modern.Exchange(ctx, x)
}

func (h *Host) modernServer(ctx context.Context, x relay.Exchange) (*pool.Opened, error) {
	if err := mcp.CheckModern(x.Request); err != nil {
		return nil, err
	}
	connections := h.bridge.pool
	c := connections.Shared(pool.Modern, func(opts *mcpconn.Options) {
		if x.Request.Method != mcp.Discover { // Only a host that sent server/discover may still fall back to initialize.
			opts.Bridge.Takeover = nil
		}
		meta := x.Request.Params.Get(mcp.Meta)
		opts.ClientInfo, opts.Capabilities = meta.Get(mcp.MetaClientInfo).Or(opts.ClientInfo), meta.Get(mcp.MetaCapabilities)
		opts.Bridge.ForHost, opts.OnLost, opts.Handler.Notify = true, h.onLost, h.notifyIfModern
	})
	if x.Request.Method == mcp.Discover {
		x.MarkSent() // A following initialize must not queue behind this probe, or it could not take over the handshake.
	}
	server, err := c.Wait(ctx)
	if ctx.Err() == nil && connections.Current(pool.Modern) == c && (err != nil || server.Err() == nil) {
		h.setFailure(err)
	}
	return server, err
}

// notifyIfModern forwards what a modern server sends outside any request, except for the notifications that belong on a
// request's own stream. It drops such messages from a legacy server, because a modern host has no way to receive them.
func (h *Host) notifyIfModern(m *jsonrpc.Message) {
	c := h.bridge.pool.Current(pool.Modern)
	if c == nil || m.Method == mcp.Progress || m.Method == mcp.ResourceUpdated || mcp.AllLists().Accepts(m) {
		return
	}
	if server, isOpen := c.Value(); isOpen && server.Server().Modern() {
		h.notify(m)
	}
}

func (h *Host) onLost(err error, forGood bool) {
	if forGood {
		h.setFailure(err)
	}
}

func (h *Host) initialize(ctx context.Context, request *jsonrpc.Message) (*jsonrpc.Message, error) {
	h.mu.Lock()
	again := h.starting || h.session != nil
	h.starting = true
	h.mu.Unlock()
	if again {
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "the session is already initialized")
	}
	session, answer, err := h.openSession(ctx, request)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.starting, h.session, h.failure = false, session, err
	return answer, err
}

func (h *Host) openSession(ctx context.Context, initialize *jsonrpc.Message) (relay.Upstream, *jsonrpc.Message, error) {
	c, passedOn, err := h.connectionFor(ctx, initialize)
	if err != nil {
		return nil, nil, err
	}
	if passedOn { // The server is this session's own, so only the end of the session may abort its startup.
		ctx = context.WithoutCancel(ctx)
	}
	server, err := c.Wait(ctx)
	if err != nil {
		return nil, nil, err
	}
	h.mu.Lock()
	h.server = server
	h.mu.Unlock()
	if about := server.Server(); passedOn && !about.Modern() {
		return server.Conn, about.Greeting, nil
	}
	session, answer := translate.NewLegacySession(h.life, server.Conn, initialize, h.notify, h.bridge.opts.Roots)
	return session, answer, nil
}

// connectionFor returns the connection for a new legacy session. It sets passedOn if the host's own initialize is forwarded to the server.
func (h *Host) connectionFor(ctx context.Context, initialize *jsonrpc.Message) (c *pool.Connection, passedOn bool, err error) {
	connections := h.bridge.pool
	if h.bridge.opts.SharesLegacy {
		return connections.Shared(pool.Legacy, nil), false, nil
	}
	if c := connections.Current(pool.Modern); c != nil && connections.KeepsToOneProcess() {
		if c.TakeOver(mcpconn.Takeover{Initialize: initialize, Relay: h.notify}) {
			return c, true, nil
		}
		if server, isOpen := c.Value(); isOpen && server.Err() == nil && server.Server().Modern() {
			return c, false, nil
		}
		// A legacy server accepts only one initialize, so it must be restarted. Let its running calls finish first.
		if err := h.modernCalls.AwaitZero(ctx); err != nil {
			return nil, false, err
		}
	}
	opts := h.bridge.opts.Conn
	opts.Bridge.Initialize, opts.Bridge.ForHost, opts.OnLost, opts.Bridge.Relay = initialize, true, h.onLost, h.notify
	h.mu.Lock()
	defer h.mu.Unlock()
	h.own = connections.Private(h.life, opts)
	return h.own, true, nil
}
