package group

import (
	"context"
	"sync"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/relay/middleware"
	"mcpq/internal/relay/translate"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// listenGrace is how long a member's startup waits for the subscription to its list changes to be established.
const listenGrace = time.Second

// A memberConn is the connection to a member that has started. It is safe for concurrent use.
type memberConn struct {
	// Upstream speaks the era of the group's client.
	relay.Upstream
	server Dialer
	conn   *mcpconn.Conn
	// settling makes the wait for roots happen only once, before the first call. See settleRoots.
	settling sync.Once
}

func (l *memberConn) close() {
	l.conn.Close()
	l.server.Close()
}

// open returns a connection that lasts until life ends, and which the caller must close.
func (m *member) open(life context.Context, hello *jsonrpc.Message) (*memberConn, error) {
	if life.Err() != nil {
		return nil, context.Cause(life)
	}
	server, err := m.Open(life)
	if err != nil {
		return nil, err
	}
	conn, err := mcpconn.Connect(life, server.Target, m.connectOptions(server.Options, hello))
	if err != nil {
		server.Close()
		return nil, err
	}
	l := &memberConn{Upstream: relay.Chain(m.upstream(life, conn, hello), middleware.Timeout(server.Timeout)), server: server, conn: conn}
	if mcp.IsModern(hello) {
		m.subscribeToChanges(life, conn)
	} else { // A legacy member sends list changes without a subscription, and relayTo handles them.
		m.group.legacy.catchUp(life, l)
	}
	return l, nil
}

// connectOptions returns the options for connecting to the member. They pass on the identity and capabilities of the group's client.
func (m *member) connectOptions(opts mcpconn.Options, hello *jsonrpc.Message) mcpconn.Options {
	client := m.group.client
	opts.ClientInfo, opts.Capabilities, opts.Handler.Answer = client.ClientInfo, client.Capabilities, client.Handler.Answer
	opts.Bridge.Shared, opts.Bridge.ForHost, opts.Bridge.Backlog = client.Bridge.Shared, !client.Bridge.Shared, client.Bridge.Backlog
	opts.Restart, opts.Heal, opts.Bridge.RestartWhenNeeded = client.Restart, client.Heal, true
	if opts.Bridge.FailFastAtFirst = true; !client.Heal { // Only a bridge waits for a lost member to come back.
		opts.RetryFor = 0
	}
	opts.Bridge.PreferLegacy = !mcp.IsModern(hello)
	if opts.Bridge.PreferLegacy && !client.Bridge.Shared {
		opts.Bridge.Initialize, opts.Bridge.Relay = hello, m.relayTo(m.group.legacy.send)
	}
	if m.group.ForHosts {
		opts.OnLost = func(err error, _ bool) { m.group.Warn(m.wrapError(err).Error()) }
	}
	return opts
}

// capabilities returns the client capabilities that the group declares to its members.
func (c *connection) capabilities() rawjson.Value {
	if hello := c.hello.Load(); hello != nil && !mcp.IsModern(hello) && !c.client.Bridge.Shared {
		return hello.Params.Get("capabilities")
	}
	return c.client.Capabilities
}

func (m *member) upstream(life context.Context, conn *mcpconn.Conn, hello *jsonrpc.Message) relay.Upstream {
	switch {
	case mcp.IsModern(hello):
		return translate.ModernServer(life, conn, m.group.sharedRoots(life))
	case m.group.client.Bridge.Shared, conn.Server().Modern():
		// The group has already answered the client's initialize, so this response is discarded.
		session, _ := translate.NewLegacySession(life, conn, hello, m.relayTo(m.group.legacy.send), nil)
		return session
	default:
		return conn
	}
}

// sharedRoots returns the roots that a background session was started with, or nil.
func (c *connection) sharedRoots(ctx context.Context) (roots rawjson.Value) {
	if answer := c.client.Handler.Answer; c.client.Bridge.Shared && answer != nil {
		roots, _ = answer(ctx, jsonrpc.NewNotification(mcp.ListRoots, nil)) // If there are none, each caller is asked.
	}
	return roots
}

// subscribeToChanges subscribes to the member's list changes. It returns once the subscription is established, or after listenGrace.
func (m *member) subscribeToChanges(life context.Context, conn *mcpconn.Conn) {
	filter := mcp.AllLists().Within(conn.Server().Capabilities)
	if filter.Empty() {
		return
	}
	ctx, begun := context.WithTimeout(life, listenGrace)
	m.group.spawn(func() {
		defer begun()
		// If the subscription fails, the member is treated like one that does not announce changes.
		_ = conn.Listen(life, mcpconn.Listener{Filter: filter, Ready: func(mcp.Filter) { begun() }, Changed: m.listChanged})
	})
	_, _ = wait.On(life, ctx.Done()) // The caller notices if life has ended.
}

// relayTo returns a handler for the member's notifications and requests. The handler deals with list changes
// itself, and forwards most other messages to client with their ids tagged.
func (m *member) relayTo(client func(*jsonrpc.Message)) func(*jsonrpc.Message) {
	return func(message *jsonrpc.Message) {
		switch {
		case mcp.AllLists().Accepts(message):
			m.listChanged(message)
		case message.Method != mcp.ResourceUpdated: // Subscriptions deliver updates, under the URI that the client used.
			m.roots.note(message)
			client(m.withGroupsIDs(message))
		}
	}
}
