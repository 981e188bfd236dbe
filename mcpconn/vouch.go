package mcpconn

import (
	"context"

	"mcpq/internal/base/vouch"
)

// vouchForTools promises that the list which is about to be asked for is true until the
// server says otherwise or is lost. A notice that overtakes the list ends that too.
func (c *Conn) vouchForTools(ctx context.Context) {
	c.mu.Lock()
	s := c.current
	c.mu.Unlock()
	if !c.hearsOfEveryChange(s.server) {
		return
	}
	forgotten := c.tools.forgotten.Load()
	vouch.Give(ctx, func() bool {
		return c.tools.forgotten.Load() == forgotten && s.alive.Err() == nil && c.life.Err() == nil
	})
}

// hearsOfEveryChange is true only on a pipe, which loses no notice and keeps it ahead of
// later answers. A modern server announces its changes only to those who listen.
func (c *Conn) hearsOfEveryChange(server Server) bool {
	switch c.target.(type) {
	case Command, Pipe:
		return !server.Modern() && server.Capabilities.Get("tools", "listChanged").True()
	default:
		return false
	}
}
