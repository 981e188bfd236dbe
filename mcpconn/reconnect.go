package mcpconn

import (
	"context"
	"errors"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/system/child"
)

const (
	// stableAfter is how long a session must last for its loss not to lengthen the backoff.
	stableAfter = 10 * time.Second

	// lastAnswerTime is how long a lost session's transport stays open for the answers to requests that are still in flight.
	lastAnswerTime = 30 * time.Second
)

// A mcpSession is one transport and the result of its handshake. Only the handshake uses it at first.
// After the handshake it is safe for concurrent use.
type mcpSession struct {
	transport transport
	server    ServerDetails
	started   time.Time
	// alive ends, with the reason, when the transport is lost.
	alive context.Context
	// inUse counts the messages under way.
	inUse wait.Count
}

func (s *mcpSession) awaitUnused(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastAnswerTime)
	defer cancel()
	_ = s.inUse.AwaitZero(ctx) // Closing the transport fails what is left.
}

// isStarting reports whether the server is a process that has not read its input yet. Its silence then says nothing about its era.
func (s *mcpSession) isStarting() bool {
	t, isProcess := s.transport.(*stdioTransport)
	return isProcess && child.IsUnread(t.stdin)
}

// Err returns why the server cannot be reached at the moment, or nil.
func (c *Conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return context.Cause(c.current.alive)
}

// session returns a live session, opening another if the last one is lost.
func (c *Conn) session(ctx context.Context) (*mcpSession, error) {
	s, reopening, err := c.sessionOrReopening()
	if reopening == nil {
		return s, err
	}
	return reopening.Wait(ctx)
}

func (c *Conn) sessionOrReopening() (*mcpSession, *wait.Attempt[*mcpSession], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	loss := context.Cause(c.current.alive)
	switch {
	case c.life.Err() != nil:
		return nil, nil, context.Cause(c.life)
	case loss == nil:
		return c.current, nil, nil
	case !c.mayReopen(loss):
		return nil, nil, loss
	case c.reopening == nil:
		attempt, lost, failures := wait.NewAttempt[*mcpSession](), c.current, c.countFailure()
		c.reopening = attempt
		c.background.Go(func() { attempt.Finish(c.reopen(lost, failures)) })
	}
	return nil, c.reopening, nil
}

func (c *Conn) countFailure() int {
	if time.Since(c.current.started) > stableAfter {
		c.failures, c.current.started = 0, time.Now()
	}
	c.failures++
	return c.failures
}

func (c *Conn) mayReopen(loss error) bool {
	return c.reopensUnasked(loss) || c.opts.Restart == RestartOnCrash && c.opts.Bridge.RestartWhenNeeded
}

func (c *Conn) reopensUnasked(loss error) bool {
	if _, isCommand := c.target.(Command); !isCommand || c.opts.Restart == RestartAlways {
		return true
	}
	exit, exited := errors.AsType[*exitError](loss)
	return c.opts.Restart == RestartOnCrash && (!exited || exit.status != nil)
}

func (c *Conn) reopen(lost *mcpSession, failures int) (s *mcpSession, err error) {
	if failures > 1 {
		err = wait.For(c.life, wait.Backoff(failures-2))
	}
	if lost.server.Transport == TransportStdio {
		lost.transport.close() // The new process may need the old one's files and ports.
	}
	if err == nil {
		s, err = c.open(c.life, &lost.server)
	}
	if err == nil {
		c.ForgetTools()
		c.router.forgetServer()
		c.adopt(s)
		c.recheckLists()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reopening = nil
	return s, err
}

func (c *Conn) adopt(s *mcpSession) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current = s
	// This cannot race with the Wait in Close: either Connect has not returned yet, or the caller is itself running in c.background.
	c.background.Go(func() { c.supervise(s) })
}

// supervise waits for a session to end and cleans up after it. With Options.Heal, it also opens a replacement.
func (c *Conn) supervise(s *mcpSession) {
	select {
	case <-s.alive.Done():
	case <-c.life.Done():
	}
	if c.life.Err() != nil {
		s.transport.close()
		return
	}
	loss := context.Cause(s.alive)
	forGood := !c.mayReopen(loss)
	if c.opts.OnLost != nil {
		c.opts.OnLost(loss, forGood)
	}
	if forGood {
		c.end(loss)
	}
	if c.opts.Heal && c.reopensUnasked(loss) {
		c.keepReopening()
	}
	if s.server.Transport == TransportHTTP || errors.Is(loss, errSessionGone) {
		// Let each request in flight receive its answer or its own rejection. A rejection shows that the request can be resent.
		s.awaitUnused(c.life)
	}
	s.transport.close()
}

func (c *Conn) keepReopening() {
	const slowdown = 10 // Nobody is waiting for these attempts.
	for attempt := 0; c.life.Err() == nil; attempt++ {
		if _, err := c.session(c.life); err == nil {
			return
		}
		_ = wait.For(c.life, slowdown*wait.Backoff(attempt)) // The loop notices if life has ended.
	}
}
