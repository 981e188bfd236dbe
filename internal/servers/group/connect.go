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

// listenGrace is how long a start waits for the stream of a member's changes.
const listenGrace = time.Second

// A memberConn is the connection to a member that has started. It is safe for concurrent use.
type memberConn struct {
	// Upstream speaks the era of the group's client.
	relay.Upstream
	server Dialer
	conn   *mcpconn.Conn
	// settling is done before the first call.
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
		m.hearChanges(life, conn)
	} else { // In this era they come unasked, by way of relayTo.
		m.group.legacy.catchUp(life, l)
	}
	return l, nil
}

// connectOptions has the member meet the client that the group has met.
func (m *member) connectOptions(opts mcpconn.Options, hello *jsonrpc.Message) mcpconn.Options {
	client := m.group.client
	opts.ClientInfo, opts.Capabilities, opts.Handler.Answer = client.ClientInfo, client.Capabilities, client.Handler.Answer
	opts.Shared, opts.ForHost, opts.Backlog = client.Shared, !client.Shared, client.Backlog
	opts.Restart, opts.Heal, opts.RestartWhenNeeded = client.Restart, client.Heal, true
	if opts.FailFastAtFirst = true; !client.Heal { // Only a bridge waits for a member that it has lost.
		opts.Patience = 0
	}
	opts.PreferLegacy = !mcp.IsModern(hello)
	if opts.PreferLegacy && !client.Shared {
		opts.Initialize, opts.Relay = hello, m.relayTo(m.group.legacy.send)
	}
	if m.group.ForHosts {
		opts.OnLost = func(err error, _ bool) { m.group.Warn(m.blame(err).Error()) }
	}
	return opts
}

// capabilities returns those that the members are told of.
func (c *connection) capabilities() rawjson.Value {
	if hello := c.hello.Load(); hello != nil && !mcp.IsModern(hello) && !c.client.Shared {
		return hello.Params.Get("capabilities")
	}
	return c.client.Capabilities
}

func (m *member) upstream(life context.Context, conn *mcpconn.Conn, hello *jsonrpc.Message) relay.Upstream {
	switch {
	case mcp.IsModern(hello):
		return translate.ModernServer(life, conn, m.group.sharedRoots(life))
	case m.group.client.Shared, conn.Server().Modern():
		session, _ := translate.NewLegacySession(life, conn, hello, m.relayTo(m.group.legacy.send), nil) // The group has greeted the client itself.
		return session
	default:
		return conn
	}
}

// sharedRoots returns those that a background session was started with, if it was.
func (c *connection) sharedRoots(ctx context.Context) (roots rawjson.Value) {
	if answer := c.client.Handler.Answer; c.client.Shared && answer != nil {
		roots, _ = answer(ctx, jsonrpc.NewNotification(mcp.ListRoots, nil)) // Without any, each caller is asked.
	}
	return roots
}

// hearChanges returns once no change to the member's lists can be missed, or that has taken too long.
func (m *member) hearChanges(life context.Context, conn *mcpconn.Conn) {
	filter := mcp.AllLists().Within(conn.Server().Capabilities)
	if filter.Empty() {
		return
	}
	ctx, begun := context.WithTimeout(life, listenGrace)
	m.group.spawn(func() {
		defer begun()
		// A member whose changes cannot be heard is like one that announces none.
		_ = conn.Listen(life, mcpconn.Listener{Filter: filter, Ready: func(mcp.Filter) { begun() }, Changed: m.listChanged})
	})
	_, _ = wait.On(life, ctx.Done()) // The caller notices if life has ended.
}

// relayTo returns the taker of what the member says of its own accord.
func (m *member) relayTo(client func(*jsonrpc.Message)) func(*jsonrpc.Message) {
	return func(message *jsonrpc.Message) {
		switch {
		case mcp.AllLists().Accepts(message):
			m.listChanged(message)
		case message.Method != mcp.ResourceUpdated: // A subscription hears of that, and knows the URI that its client used.
			m.roots.note(message)
			client(m.withGroupsIDs(message))
		}
	}
}
