package pool

import (
	"context"
	"errors"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay/catalog"
	"mcpq/mcpconn"
)

// Check asks the server for a sign of life. Any answer is one, and so is a
// session's child that is running, which is not disturbed with a ping.
func (p *Pool) Check(ctx context.Context) error {
	for {
		c, isPrivate := p.toCheck()
		server, err := c.Wait(ctx)
		if err == nil && (!isPrivate || server.Err() != nil || catalog.IsGroup(server.Conn)) {
			err = catalog.Of(server.Conn).Check(ctx)
		}
		// A connection that is being closed says nothing of the server.
		if !errors.Is(err, mcpconn.ErrClosed) || p.life.Err() != nil {
			return err
		}
		if _, err := wait.On(ctx, c.closed); err != nil {
			return err
		}
	}
}

// toCheck starts a process only if there is none.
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
