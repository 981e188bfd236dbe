package group

// This file notifies the client of changes to lists and resources.

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/links"
	"mcpq/internal/wire/mcp"
	"mcpq/mcpconn"
)

const maxSubscriptions = 1024

// listeners are the open subscriptions/listen requests. It is safe for concurrent use.
type listeners struct {
	mu  sync.Mutex
	all map[*listener]bool
}

// A listener is one open subscriptions/listen request. The request's own goroutine sends its notifications, so a
// slow client does not block updates to the members' lists.
type listener struct {
	filter mcp.Filter
	// lists holds a one-slot channel for each list_changed method. Repeated notifications are merged while one is pending.
	lists map[string]chan struct{}
}

func (ls *listeners) add(filter mcp.Filter) (l *listener, remove func()) {
	l = &listener{filter, map[string]chan struct{}{}}
	for _, kind := range mcp.Lists() {
		l.lists[kind.Changed()] = make(chan struct{}, 1)
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.all == nil {
		ls.all = map[*listener]bool{}
	}
	ls.all[l] = true
	return l, func() {
		ls.mu.Lock()
		defer ls.mu.Unlock()
		delete(ls.all, l)
	}
}

func (ls *listeners) snapshot() []*listener {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return slices.Collect(maps.Keys(ls.all))
}

// announce sends a list_changed notification to the client.
func (c *connection) announce(method string) {
	notice := jsonrpc.NewNotification(method, nil)
	if hello := c.hello.Load(); hello != nil && !mcp.IsModern(hello) {
		c.legacy.send(notice)
	}
	for _, l := range c.listeners.snapshot() {
		if l.filter.Accepts(notice) {
			select {
			case l.lists[method] <- struct{}{}:
			default:
			}
		}
	}
}

// listen serves a modern client's subscription until it ends.
func (c *connection) listen(ctx context.Context, x relay.Exchange) error {
	filter, err := mcp.FilterOf(x.Request.Params)
	if err != nil {
		return err
	}
	if len(filter.URIs) > maxSubscriptions {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "a request may subscribe to up to %d resources", maxSubscriptions)
	}
	ctx, cancel := relay.Until(ctx, c.life)
	defer cancel(nil)
	if filter.Tools || filter.Prompts || filter.Resources {
		x.MarkSent()
		c.attach(ctx, listenGrace)
	}
	l, remove := c.listeners.add(filter)
	defer remove()
	updates := make(chan *jsonrpc.Message, maxSubscriptions)
	filter.URIs = slices.DeleteFunc(slices.Clone(filter.URIs), func(uri string) bool { // The acknowledgement omits failed URIs.
		x.MarkSent()
		return c.subscribe(ctx, ctx, x, uri, func(update *jsonrpc.Message) { _ = wait.Send(ctx, updates, update) }) != nil
	})
	next := jsonrpc.NewNotification(mcp.Acknowledged, filter.Params())
	for ; next != nil; next = l.next(ctx, updates) {
		x.Related(mcp.OnSubscription(x.Request.ID, next))
		x.MarkSent()
	}
	return context.Cause(ctx)
}

// next waits for the next notification to send. It returns nil when ctx ends.
func (l *listener) next(ctx context.Context, updates <-chan *jsonrpc.Message) *jsonrpc.Message {
	select {
	case update := <-updates:
		return update
	case <-l.lists[mcp.ToolsChanged]:
		return jsonrpc.NewNotification(mcp.ToolsChanged, nil)
	case <-l.lists[mcp.PromptsChanged]:
		return jsonrpc.NewNotification(mcp.PromptsChanged, nil)
	case <-l.lists[mcp.ResourcesChanged]:
		return jsonrpc.NewNotification(mcp.ResourcesChanged, nil)
	case <-ctx.Done():
		return nil
	}
}

// subscribe subscribes to a resource, and waits until its member accepts or ctx ends. Updates are then passed to send until life ends.
func (c *connection) subscribe(ctx, life context.Context, x relay.Exchange, uri string, send func(*jsonrpc.Message)) error {
	m, own, err := c.owner(ctx, x, uri)
	if err != nil {
		return err
	}
	listener, label := mcpconn.Listener{Filter: mcp.Filter{URIs: []string{own}}, Changed: send, Sent: x.Sent}, m.label
	if own != uri {
		listener.Changed = func(update *jsonrpc.Message) { send(update.WithParams(links.At(update.Params, m.qualify, "uri"))) }
	}
	begun := wait.NewAttempt[any]()
	var once sync.Once
	report := func(err error) { once.Do(func() { begun.Finish(nil, err) }) }
	listener.Ready = func(agreed mcp.Filter) {
		if agreed.Empty() {
			report(jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "%s does not report changes to %s", m.Name, own))
		}
		report(nil)
	}
	c.spawn(func() {
		// Resubscribe whenever the stream ends. If an edit has replaced the member, use its replacement.
		for attempt, m := 0, m; m != nil; attempt, m = attempt+1, c.labelled(label) {
			report(m.listen(life, listener, x.MarkSent))
			if _, agreed := begun.Value(); !agreed || wait.For(life, wait.Backoff(attempt)) != nil {
				return
			}
		}
	})
	_, err = begun.Wait(ctx)
	return cmp.Or(err, life.Err())
}

// listen runs a subscription on the member, and returns why it ended. It first calls beforeWaiting if the member is not running yet.
func (m *member) listen(ctx context.Context, listener mcpconn.Listener, beforeWaiting func()) error {
	if _, isRunning := m.running(); !isRunning {
		beforeWaiting()
	}
	ctx, cancel := relay.Until(ctx, m.life)
	defer cancel(nil)
	running, err := m.connect(ctx, true)
	if err != nil {
		return m.wrapError(err)
	}
	return running.conn.Listen(ctx, listener)
}
