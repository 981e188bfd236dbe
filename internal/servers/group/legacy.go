package group

// This file holds the session state that only a legacy client needs.

import (
	"context"
	"crypto/rand"
	"sync"

	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// maxHeld bounds the notifications that wait for the client to finish its handshake.
const maxHeld = 1024

// A legacyClient is the session state of a legacy client. It is safe for concurrent use.
type legacyClient struct {
	notify func(*jsonrpc.Message)

	mu          sync.Mutex
	initialized bool
	// held buffers the messages that members send before the client has finished its handshake.
	held          []*jsonrpc.Message
	logLevel      string
	subscriptions map[string]context.CancelCauseFunc
}

// send delivers a message that belongs to no request. Until the handshake is complete, it buffers the message instead.
func (lc *legacyClient) send(m *jsonrpc.Message) {
	lc.mu.Lock()
	initialized := lc.initialized
	if !initialized && len(lc.held) < maxHeld {
		lc.held = append(lc.held, m)
	}
	lc.mu.Unlock()
	if initialized {
		lc.notify(m)
	}
}

func (lc *legacyClient) release() {
	lc.mu.Lock()
	held := lc.held
	lc.initialized, lc.held = true, nil
	lc.mu.Unlock()
	for _, m := range held {
		lc.notify(m)
	}
}

// catchUp sends a newly connected member what the client has sent the group: notifications/initialized and the log level.
func (lc *legacyClient) catchUp(ctx context.Context, l *memberConn) {
	// The error is ignored: the member's first request will fail too, and report the reason.
	_, _ = l.Exchange(ctx, relay.Exchange{Request: jsonrpc.NewNotification(mcp.Initialized, nil), Origin: caller.Operator()})
	lc.tellLogLevel(ctx, l)
}

func (lc *legacyClient) tellLogLevel(ctx context.Context, l *memberConn) {
	lc.mu.Lock()
	level := lc.logLevel
	lc.mu.Unlock()
	if level == "" || !l.conn.Server().Offers("logging") {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, listenGrace)
	defer cancel()
	request := jsonrpc.NewRequest(rawjson.Quote("mcpq-"+rand.Text()), mcp.SetLogLevel, rawjson.NewObject().WithText("level", level))
	_, _ = l.Exchange(ctx, relay.Exchange{Request: request, Origin: caller.Operator()}) // On failure, the old level stays.
}

// send handles a response or notification from the client.
func (c *connection) send(ctx context.Context, m *jsonrpc.Message) error {
	switch {
	case m.IsResponse():
		return c.answer(ctx, m)
	case m.Method == mcp.Initialized:
		c.legacy.release()
	case m.Method == mcp.RootsChanged:
		for _, member := range c.members() {
			if running, isRunning := member.running(); isRunning {
				// Send in the background, so that a stuck member cannot block the client. A member that has exited asks for the
				// roots again when it restarts.
				c.spawn(func() { _, _ = running.Exchange(member.life, relay.Exchange{Request: m, Origin: caller.Operator()}) })
			}
		}
	}
	return nil
}

func (c *connection) serveLegacy(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	var err error
	switch params := x.Request.Params; x.Request.Method {
	case mcp.Ping:
	case mcp.ListTasks:
		return c.listTasks(ctx, x)
	case mcp.SetLogLevel:
		err = c.setLogLevel(ctx, params.Get("level").Text())
	case mcp.Subscribe:
		err = c.subscribeLegacy(ctx, x, params.Get("uri").Text())
	case mcp.Unsubscribe:
		c.legacy.unsubscribe(params.Get("uri").Text())
	default:
		err = jsonrpc.MethodNotFound(x.Request.Method)
	}
	return jsonrpc.NewResponse(x.Request.ID, nil, err), nil
}

func (c *connection) setLogLevel(ctx context.Context, level string) error {
	if mcp.Severity(level) < 0 {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%q is not a log level", level)
	}
	c.legacy.mu.Lock()
	c.legacy.logLevel = level
	c.legacy.mu.Unlock()
	var all sync.WaitGroup
	for _, m := range c.members() {
		if running, isRunning := m.running(); isRunning {
			all.Go(func() { c.legacy.tellLogLevel(ctx, running) })
		}
	}
	all.Wait()
	return nil
}

func (c *connection) subscribeLegacy(ctx context.Context, x relay.Exchange, uri string) error {
	life, err := c.legacy.addSubscription(c.life, uri)
	if life == nil {
		return err
	}
	if err = c.subscribe(ctx, life, x, uri, c.legacy.notify); err != nil {
		c.legacy.unsubscribe(uri)
	}
	return err
}

// addSubscription registers a subscription and returns its context. The context is nil if the URI is already
// subscribed to or the limit is reached.
func (lc *legacyClient) addSubscription(within context.Context, uri string) (life context.Context, err error) {
	lc.mu.Lock()
	defer lc.mu.Unlock()
	switch {
	case lc.subscriptions[uri] != nil:
		return nil, nil
	case len(lc.subscriptions) == maxSubscriptions:
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "a session may have up to %d subscriptions", maxSubscriptions)
	case lc.subscriptions == nil:
		lc.subscriptions = map[string]context.CancelCauseFunc{}
	}
	life, lc.subscriptions[uri] = context.WithCancelCause(within)
	return life, nil
}

func (lc *legacyClient) unsubscribe(uri string) {
	lc.mu.Lock()
	defer lc.mu.Unlock()
	if stop := lc.subscriptions[uri]; stop != nil {
		stop(nil)
		delete(lc.subscriptions, uri)
	}
}
