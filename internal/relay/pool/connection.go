package pool

import (
	"context"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/relay/translate"
	"mcpq/mcpconn"
)

// failureCacheTime is how long a connection failure is cached. Requests during that time get the same error, without a retry.
const failureCacheTime = 500 * time.Millisecond

// Opened is a connection that is open.
type Opened struct {
	*mcpconn.Conn
	// Modern serves modern requests, whichever era the server speaks.
	Modern relay.Upstream
}

// A Connection lasts from when it begins to be opened until its server's
// processes are gone. A goroutine of the pool opens it and closes it.
type Connection struct {
	*wait.Attempt[*Opened]
	hangUp context.CancelCauseFunc
	closed chan struct{}
	// takeover receives a legacy host's initialize. It is read only while the handshake can still be taken over.
	takeover chan mcpconn.Takeover
	// onlyChecked is true while only health checks have used the connection. Pool.mu guards it.
	onlyChecked bool
}

// Closed returns a channel that is closed once the server's processes have exited.
func (c *Connection) Closed() <-chan struct{} { return c.closed }

// TakeOver offers a legacy host's initialize to replace the handshake in progress, and reports whether it was
// accepted. False means that the connection has already opened or failed.
func (c *Connection) TakeOver(host mcpconn.Takeover) bool {
	select {
	case c.takeover <- host:
		return true
	case <-c.Done():
		return false
	}
}

func (c *Connection) isWorthKeeping() bool {
	return c != nil && !c.FailedLongerAgoThan(failureCacheTime)
}

// open starts opening a connection in the background. The connection lasts until life ends. p.mu must be held.
func (p *Pool) open(life context.Context, connect func(context.Context, *Connection) (*Opened, error)) *Connection {
	life, hangUp := relay.Until(life, p.life)
	c := &Connection{
		Attempt: wait.NewAttempt[*Opened](), hangUp: hangUp,
		closed: make(chan struct{}), takeover: make(chan mcpconn.Takeover),
	}
	if err := context.Cause(p.life); err != nil {
		c.Finish(nil, err)
		close(c.closed)
		return c
	}
	retired := p.retired
	p.background.Go(func() {
		defer close(c.closed)
		defer p.forgetPrivate(c)
		defer c.hangUp(nil)
		if retired != nil {
			<-retired.closed
		}
		if life.Err() != nil {
			c.Finish(nil, context.Cause(life))
			return
		}
		server, err := connect(life, c)
		if c.Finish(server, err); err == nil {
			<-life.Done()
			server.Close()
		}
	})
	return c
}

func (p *Pool) connect(life context.Context, c *Connection, opts mcpconn.Options) (*Opened, error) {
	alsoTell := opts.OnLost
	opts.OnLost = func(err error, forGood bool) {
		p.OnLost()
		p.Log.Warn("lost the server", "reconnecting", !forGood, "error", err)
		if alsoTell != nil {
			alsoTell(err, forGood)
		}
		if forGood {
			p.forgetPrivate(c)
		}
	}
	conn, err := mcpconn.Connect(life, p.Target, opts)
	if err != nil {
		p.Log.Error("cannot reach the server", "error", err)
		return nil, err
	}
	if p.Ping > 0 && !conn.Server().Modern() {
		go keepAlive(life, conn, p.Ping)
	}
	return &Opened{Conn: conn, Modern: translate.ModernServer(life, conn, p.Roots)}, nil
}

func keepAlive(life context.Context, conn *mcpconn.Conn, interval time.Duration) {
	for wait.For(life, interval) == nil {
		ctx, cancel := context.WithTimeout(life, interval)
		_ = conn.Ping(ctx) // The connection reports its own losses.
		cancel()
	}
}
