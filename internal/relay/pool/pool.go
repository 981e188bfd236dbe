// Package pool opens and closes a bridge's connections to its server. A server
// that is a process may hold a lock or a port, so a second one is started only
// where a host needs one of its own.
package pool

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"mcpq/internal/relay"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

var errRetired = errors.New("the server was restarted for a legacy session; send the request again")

// Options say which server to connect to, and for whom. Log and OnLost are required.
type Options struct {
	Target mcpconn.Target
	// Conn is the template for every connection.
	Conn mcpconn.Options
	// Roots, if set, is the result of roots/list on a shared connection.
	Roots rawjson.Value
	// Ping, if set, is how often a legacy session is pinged to keep it alive.
	Ping time.Duration
	// OneHost is set on stdio, where there is a single host, so request ids cannot collide.
	OneHost bool
	// OneConnection makes the hosts of both eras share one connection, even if the server speaks both.
	OneConnection bool

	Log *slog.Logger
	// OnLost is called whenever a child process exits or an MCP session is lost.
	OnLost func()
}

// Pool holds the connections of one bridge. It is safe for concurrent use.
type Pool struct {
	Options
	life context.Context
	end  context.CancelCauseFunc
	// background holds a goroutine for each connection that is not yet closed.
	background sync.WaitGroup

	mu sync.Mutex
	// shared holds the connection for the hosts of each era, indexed by Era. Both lead to the same server unless it speaks both eras.
	shared [2]*Connection
	// private holds the connections that belong to a single legacy session.
	private map[*Connection]bool
	// retired is the connection that was last closed to make way for another. Its server must exit before a new one starts.
	retired *Connection
}

// New returns a Pool, which starts nothing until it is used. The caller must Close it.
func New(opts Options) *Pool {
	p := &Pool{Options: opts, private: map[*Connection]bool{}}
	p.life, p.end = context.WithCancelCause(context.Background())
	return p
}

// Close ends every connection, and waits for the children to be gone.
func (p *Pool) Close() {
	p.mu.Lock()
	p.end(relay.ErrShuttingDown)
	p.mu.Unlock()
	p.background.Wait()
}

func (p *Pool) startsProcesses() bool {
	switch p.Target.(type) {
	case mcpconn.Command, mcpconn.Stateful:
		return true
	default:
		return false
	}
}

// KeepsToOneProcess reports whether the pool serves a single host and runs only one server process at a time, whichever eras the host uses.
func (p *Pool) KeepsToOneProcess() bool { return p.OneHost && p.startsProcesses() }

// Private begins to open a connection for one legacy session, which lasts until life ends.
func (p *Pool) Private(life context.Context, opts mcpconn.Options) *Connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	if shared := p.shared[Modern]; shared != nil && (p.KeepsToOneProcess() || shared.onlyChecked && p.startsProcesses()) {
		p.retire(shared)
	}
	c := p.open(life, func(life context.Context, c *Connection) (*Opened, error) { return p.connect(life, c, opts) })
	if p.private[c] = true; p.KeepsToOneProcess() {
		p.shared[Modern] = c
	}
	return c
}

func (p *Pool) forgetPrivate(c *Connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.private, c)
}

// retire closes the modern hosts' connection. If the server is still starting, retire lets it finish first,
// because a server that is killed during startup may leave a stale lock.
func (p *Pool) retire(c *Connection) {
	p.shared[Modern], p.retired = nil, c
	go func() {
		<-c.Done()
		c.hangUp(errRetired)
	}()
}
