package mcpconn

import (
	"context"
	"errors"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// Listener says which changes to listen for, and receives them. Its callbacks are optional.
type Listener struct {
	Filter mcp.Filter
	// Ready is called once, before any change, with what the server agreed to.
	Ready   func(mcp.Filter)
	Changed func(*jsonrpc.Message)
	// Sent is as in Exchange.
	Sent func()
}

// Listen reports changes until ctx ends or the server is permanently gone. With Options.Heal, it continues after a reconnect.
func (c *Conn) Listen(ctx context.Context, l Listener) error {
	if l.Ready == nil {
		l.Ready = func(mcp.Filter) {}
	}
	if l.Changed == nil {
		l.Changed = func(*jsonrpc.Message) {}
	}
	if c.Server().Modern() {
		return c.listenModern(ctx, l)
	}
	return c.listenLegacy(ctx, l)
}

func (c *Conn) listenModern(ctx context.Context, l Listener) error {
	ready := false
	notify := func(m *jsonrpc.Message) {
		if m.Method == mcp.Acknowledged && ready {
			c.recheckLists()
		} else if m.Method == mcp.Acknowledged {
			ready = true
			agreed, _ := mcp.FilterOf(m.Params) // A filter that cannot be read counts as an empty one.
			l.Ready(agreed)
		} else if l.Filter.Accepts(m) {
			l.Changed(mcp.OffSubscription(m))
		}
	}
	// A server ends the stream with a result when it shuts down.
	for attempt := 0; ; attempt++ {
		if _, err := c.Call(ctx, mcp.Listen, l.Filter.Params(), Handler{Notify: notify, Sent: l.Sent}); err != nil {
			return err
		}
		if !ready {
			return fault.Protocol.Errorf("the server ended the subscription without acknowledging it")
		}
		if err := wait.For(ctx, wait.Backoff(attempt)); err != nil {
			return err
		}
	}
}

var errTornDown = errors.New("the server ended the subscription")

// exchangeListen sends a subscriptions/listen request. With Options.Heal, it reopens a broken stream without the caller noticing.
func (c *Conn) exchangeListen(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	related, acknowledged, attempt := wait.NewOutlet(x.Related), false, 0
	defer related.Replace(nil)
	defer c.streams.all.Delete(related)
	x.Related = func(m *jsonrpc.Message) {
		if m.Method == mcp.Acknowledged {
			if attempt = 0; acknowledged {
				c.recheckLists()
				return
			}
			acknowledged = true
			defer c.streams.all.Store(related, x.Request)
		}
		if m.Method == mcp.Cancelled { // The result that should follow is optional.
			time.AfterFunc(drainGrace, func() { end(errTornDown) })
		}
		related.Send(m)
	}
	for ; ; attempt++ {
		answer, err := c.deliver(ctx, x)
		if errors.Is(err, errTornDown) {
			return mcp.EndOfSubscription(x.Request.ID), nil
		}
		lost := err != nil && fault.KindOf(err) == fault.Connection && c.life.Err() == nil
		if !lost || !acknowledged || !c.opts.Heal || wait.For(ctx, wait.Backoff(attempt)) != nil {
			return answer, err
		}
	}
}

func (c *Conn) listenLegacy(ctx context.Context, l Listener) error {
	l.Filter = l.Filter.Within(c.Server().Capabilities)
	// Changes are collected from before the first subscription, and held until Ready.
	listener := newLegacyListener(l)
	c.listeners.add(listener)
	defer c.listeners.remove(listener)
	for _, uri := range l.Filter.URIs {
		if err := c.countSubscriber(ctx, uri, +1, l.Sent); err != nil {
			return err
		}
		defer c.dropSubscriber(ctx, uri)
	}
	listener.becomeReady()
	lasting := c.life
	if s, err := c.session(ctx); err == nil && !c.opts.Heal {
		lasting = s.alive
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-lasting.Done():
		return context.Cause(lasting)
	}
}

// countSubscriber adds change to a resource's count of subscribers. It subscribes on the legacy server
// for the first subscriber, and unsubscribes after the last.
func (c *Conn) countSubscriber(ctx context.Context, uri string, change int, sent func()) error {
	if err := c.listeners.subscribing.Acquire(ctx); err != nil {
		return err
	}
	defer c.listeners.subscribing.Release()
	counts, params := c.listeners.subscribers, rawjson.NewObject().WithText("uri", uri)
	if counts[uri] == 0 {
		if _, err := c.Call(ctx, mcp.Subscribe, params, Handler{Sent: sent}); err != nil {
			return err
		}
	}
	if counts[uri] += change; counts[uri] > 0 {
		return nil
	}
	delete(counts, uri)
	c.settings.note(jsonrpc.NewNotification(mcp.Unsubscribe, params)) // Do not restore it later, even if unsubscribing fails.
	_, err := c.Call(ctx, mcp.Unsubscribe, params, Handler{})
	return err
}

func (c *Conn) dropSubscriber(ctx context.Context, uri string) {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	if err := c.countSubscriber(ctx, uri, -1, nil); err != nil && !errors.Is(err, ErrClosed) {
		c.opts.verbosef("cannot unsubscribe from %s: %v", uri, err)
	}
}
