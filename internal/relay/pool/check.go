package pool

import (
	"context"
	"errors"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay/catalog"
	"mcpq/mcpconn"
)

// Check is the health check. Any response from the server counts as healthy. A legacy session's private child
// process is not pinged: it counts as healthy while it is running.
func (p *Pool) Check(ctx context.Context) error {
	for {
		c, isPrivate := p.toCheck()
		server, err := c.Wait(ctx)
		if err == nil && (!isPrivate || server.Err() != nil || catalog.IsGroup(server.Conn)) {
			err = catalog.Of(server.Conn).Check(ctx)
		}
		// A connection that is being closed says nothing about the server's health, so wait for it to close and retry.
		if !errors.Is(err, mcpconn.ErrClosed) || p.life.Err() != nil {
			return err
		}
		if _, err := wait.On(ctx, c.closed); err != nil {
			return err
		}
	}
}

// toCheck picks the connection to check. It starts a server process only if none exists.
func (p *Pool) toCheck() (c *Connection, isPrivate bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case !p.startsProcesses() || p.shared[Modern].isWorthKeeping():
	case p.shared[Legacy].isWorthKeeping():
		return p.shared[Legacy], false
	case len(p.private) > 0:
		return p.healthiestPrivate(), true
	}
	return p.sharedOrNew(Modern, nil), false
}

func (p *Pool) healthiestPrivate() (c *Connection) {
	for c = range p.private {
		if server, isOpen := c.Value(); isOpen && server.Err() == nil {
			break
		}
	}
	return c
}
