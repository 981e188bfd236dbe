package mcpconn

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

const (
	// stableAfter is how long a session must last for its loss not to lengthen the backoff.
	stableAfter = 10 * time.Second

	// lastAnswerTime is how long a session that the server has forgotten is kept
	// open for the answers that are still owed on it.
	lastAnswerTime = 30 * time.Second
)

// A session is one transport that has got through its handshake.
type session struct {
	transport transport
	server    Server
	started   time.Time
	// alive ends, with the reason, when the transport is lost.
	alive context.Context
	// inUse counts the messages under way, and released tells of each that ends.
	inUse    atomic.Int64
	released wait.Signal
}

func (s *session) release() {
	s.inUse.Add(-1)
	s.released.Broadcast()
}

func (s *session) awaitUnused(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastAnswerTime)
	defer cancel()
	_ = s.released.Until(ctx, func() bool { return s.inUse.Load() == 0 }) // Closing the transport fails what is left.
}

// reopening is an attempt at a new session, which all who need one share.
type reopening struct {
	done    chan struct{}
	session *session
	err     error
}

// Err returns why the server cannot be reached at the moment, or nil.
func (c *Conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return context.Cause(c.current.alive)
}

// session returns a live session, opening another if the last one is lost.
func (c *Conn) session(ctx context.Context) (*session, error) {
	s, r, err := c.sessionOrReopening()
	if r == nil {
		return s, err
	}
	if _, err := wait.On(ctx, r.done); err != nil {
		return nil, err
	}
	return r.session, r.err
}

func (c *Conn) sessionOrReopening() (*session, *reopening, error) {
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
	case c.reopened == nil:
		r, lost, failures := &reopening{done: make(chan struct{})}, c.current, c.countFailure()
		c.reopened = r
		c.background.Go(func() { c.reopen(r, lost, failures) })
	}
	return nil, c.reopened, nil
}

func (c *Conn) countFailure() int {
	if time.Since(c.current.started) > stableAfter {
		c.failures, c.current.started = 0, time.Now()
	}
	c.failures++
	return c.failures
}

func (c *Conn) mayReopen(loss error) bool {
	return c.reopensUnasked(loss) || c.opts.Restart == RestartOnCrash && c.opts.RestartWhenNeeded
}

func (c *Conn) reopensUnasked(loss error) bool {
	if _, isCommand := c.target.(Command); !isCommand || c.opts.Restart == RestartAlways {
		return true
	}
	exit, exited := errors.AsType[*exitError](loss)
	return c.opts.Restart == RestartOnCrash && (!exited || exit.status != nil)
}

func (c *Conn) reopen(r *reopening, lost *session, failures int) {
	defer close(r.done)
	if failures > 1 {
		r.err = wait.For(c.life, wait.Backoff(failures-2))
	}
	if lost.server.Transport == TransportStdio {
		lost.transport.close() // its successor may need its files and ports
	}
	if r.err == nil {
		r.session, r.err = c.open(c.life, &lost.server)
	}
	if r.err == nil {
		c.tools.forget()
		c.router.forgetServer()
		c.adopt(r.session)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reopened = nil
}

func (c *Conn) adopt(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current = s
	// Never the first use of background after Close: a reopening holds it open.
	c.background.Go(func() { c.supervise(s) })
}

// supervise cleans up after a session, and has it replaced where that is wanted.
func (c *Conn) supervise(s *session) {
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
		// Each request still on its way gets its answer, or its own rejection, which
		// shows that it can be sent again.
		s.awaitUnused(c.life)
	}
	s.transport.close()
}

func (c *Conn) keepReopening() {
	const slowdown = 10 // nobody is waiting for these attempts
	for attempt := 0; c.life.Err() == nil; attempt++ {
		if _, err := c.session(c.life); err == nil {
			return
		}
		_ = wait.For(c.life, slowdown*wait.Backoff(attempt))
	}
}

// sessionSettings is what a legacy server was asked to remember, and a new
// session has to be asked again.
type sessionSettings struct {
	mu            sync.Mutex
	logLevel      string
	subscriptions map[string]bool
}

func (m *sessionSettings) note(request *jsonrpc.Message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch request.Method {
	case mcp.SetLogLevel:
		m.logLevel = request.Params.Get("level").Text()
	case mcp.Subscribe:
		if m.subscriptions == nil {
			m.subscriptions = map[string]bool{}
		}
		m.subscriptions[request.Params.Get("uri").Text()] = true
	case mcp.Unsubscribe:
		delete(m.subscriptions, request.Params.Get("uri").Text())
	}
}

func (m *sessionSettings) level() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.logLevel
}

func (m *sessionSettings) uris() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.subscriptions))
}

func (c *Conn) restore(ctx context.Context, s *session) {
	again := func(method, member, value string) {
		request := jsonrpc.NewRequest(c.NewID(), method, rawjson.NewObject().WithText(member, value))
		if _, err := c.ask(ctx, s, request); err != nil {
			c.opts.warnf("cannot restore %s %s: %v", method, value, err)
		}
	}
	if level := c.settings.level(); level != "" {
		again(mcp.SetLogLevel, "level", level)
	}
	for _, uri := range c.settings.uris() {
		again(mcp.Subscribe, "uri", uri)
	}
}

// AskForLogs makes sure that a legacy server sends log messages of this level
// and above. Modern requests carry their own level.
func (c *Conn) AskForLogs(ctx context.Context, level string) {
	if server := c.Server(); server.Modern() || !server.Offers("logging") || mcp.WantsLog(c.settings.level(), level) {
		return
	}
	if _, err := c.Call(ctx, mcp.SetLogLevel, rawjson.NewObject().WithText("level", level), Handler{}); err != nil {
		c.opts.verbosef("cannot set the log level: %v", err)
	}
}
