package mcpconn

import (
	"context"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
)

// open opens a session. If it replaces a previous session, it uses the same era and restores the subscriptions.
func (c *Conn) open(ctx context.Context, previous *ServerDetails) (*mcpSession, error) {
	ctx, cancel := c.withConnectTimeout(ctx)
	defer cancel()
	for attempt, start := 0, time.Now(); ; attempt++ {
		h := handshake{conn: c, previous: previous}
		err := h.run(ctx)
		if err == nil {
			c.restore(ctx, h.session)
			return h.session, nil
		}
		if h.session != nil {
			h.session.transport.close()
		}
		if !isTemporary(err) || time.Since(start) >= c.retryTime() {
			return nil, err
		}
		if wait.For(ctx, wait.Backoff(attempt)) != nil {
			return nil, err
		}
	}
}

func (c *Conn) retryTime() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.opts.Bridge.FailFastAtFirst && c.current == nil {
		return 0
	}
	return c.opts.RetryFor
}

func (c *Conn) dial(ctx context.Context) (*mcpSession, error) {
	alive, lose := context.WithCancelCause(context.Background())
	s := &mcpSession{alive: alive, started: time.Now()}
	connected := make(chan struct{})
	defer close(connected)
	receive := func(m *jsonrpc.Message) {
		<-connected // A server may speak before s.transport is set.
		c.receive(s, m)
	}
	var err error
	s.transport, err = c.target.dial(ctx, transportHooks{
		Options: &c.opts, receive: receive, retryTime: c.retryTime, resumed: c.recheckLists, knownTool: c.tools.definition, lost: lose, alive: alive,
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (c *Conn) withConnectTimeout(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	if limit := c.opts.ConnectTimeout; limit > 0 {
		go func() {
			if c.waitServerTime(ctx, limit, func() bool { return false }) {
				cancel(fault.Timeout.Errorf(c.opts.named("%s did not answer within %s; allow more with {ConnectTimeout}"),
					c.target, units.FormatDuration(limit)))
			}
		}()
	}
	return ctx, func() { cancel(nil) }
}

// waitServerTime waits for d, not counting the time in which the client is waiting for the user or
// isPaused returns true. It returns false if ctx ends first.
func (c *Conn) waitServerTime(ctx context.Context, d time.Duration, isPaused func() bool) bool {
	const tick = 100 * time.Millisecond
	for d > 0 {
		if wait.For(ctx, min(d, tick)) != nil {
			return false
		}
		if !isPaused() && (c.opts.WaitingForUser == nil || !c.opts.WaitingForUser()) {
			d -= tick
		}
	}
	return true
}
