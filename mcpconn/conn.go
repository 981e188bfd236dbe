// Package mcpconn connects to an MCP server of any revision, over any transport.
//
// A Conn has two levels of API. Exchange and Send carry messages unchanged, for relays. Call, List, Listen
// and AwaitTask make requests on the program's own behalf, and hide the difference between the eras.
//
// This package holds the transports, the handshake and reconnection. OAuth belongs to package auth, and serving hosts to package proxy.
package mcpconn

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/question"
	"mcpq/internal/wire/rawjson"
)

const (
	// cleanupTimeout limits the time for sending a cleanup message, such as a cancellation.
	cleanupTimeout = 2 * time.Second

	// maxResends limits how often a message is resent because its session was lost before the message ran.
	maxResends = 8
)

// ErrClosed is returned by the operations of a Conn after Close.
var ErrClosed = errors.New("the connection is closed")

// Conn is a connection to one server. If its Options allow, it replaces a lost session or restarts the
// server's process. It is safe for concurrent use.
type Conn struct {
	target Target
	opts   Options
	life   context.Context
	end    context.CancelCauseFunc
	// background holds the goroutines that supervise and reopen sessions, which Close waits for.
	background sync.WaitGroup

	idPrefix string
	lastID   atomic.Int64
	// answering counts the server's requests that a Handler is working on.
	answering atomic.Int64
	// unanswered counts those requests too, plus the ones whose answers have not been delivered to the server yet.
	unanswered atomic.Int64
	// relay is BridgeOptions.Relay, or Takeover.Relay after a takeover.
	relay atomic.Pointer[func(*jsonrpc.Message)]

	// intercepted is the exchange method, wrapped by Options.Intercept if that is set.
	intercepted ExchangeFunc

	listed        listedLists
	streams       listStreams
	router        router
	questions     question.Pending
	tools, events *traitCatalog
	listeners     listeners
	settings      sessionSettings

	// mu guards the fields below. It is never held while sending or waiting.
	mu      sync.Mutex
	current *mcpSession
	// reopening is the attempt in progress to open a new session. All goroutines that need a session share it.
	reopening *wait.Attempt[*mcpSession]
	failures  int
}

// Connect connects to a server and negotiates a revision. The context applies only to connecting, not to the life of the Conn.
func Connect(ctx context.Context, target Target, opts Options) (*Conn, error) {
	if target == nil {
		return nil, fault.Usage.Errorf("there is no target to connect to")
	}
	opts.MaxMessage = cmp.Or(opts.MaxMessage, frame.DefaultLimit)
	opts.Capabilities = opts.Capabilities.Or(rawjson.NewObject())
	opts.ClientInfo = opts.ClientInfo.Or(mcp.Implementation("mcpq", "0"))
	c := &Conn{target: target, opts: opts, router: newRouter(), listeners: newListeners()}
	c.tools, c.events = newTraitCatalog(mcp.Tools()), newTraitCatalog(mcp.Events())
	c.life, c.end = context.WithCancelCause(context.WithoutCancel(ctx))
	c.relay.Store(&opts.Bridge.Relay)
	c.intercepted = c.exchange
	if opts.Bridge.ForHost {
		// The host's ids pass unchanged, so ours must be ones that it won't choose.
		c.idPrefix = "mcpq-" + rand.Text()[:8] + "-"
	}
	s, err := c.open(ctx, nil)
	if err != nil {
		c.end(ErrClosed)
		return nil, err
	}
	c.adopt(s)
	if opts.Intercept != nil {
		c.intercepted = opts.Intercept(c.life, c, c.exchange)
	}
	if opts.LogLevel != "" {
		c.AskForLogs(ctx, opts.LogLevel)
	}
	return c, nil
}

// Server returns the details that the server gave in the handshake.
func (c *Conn) Server() ServerDetails {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current.server
}

// Close ends the session and stops the server's processes, if mcpq started them.
func (c *Conn) Close() {
	c.mu.Lock()
	c.end(ErrClosed)
	s := c.current
	c.mu.Unlock()
	s.transport.close()
	c.background.Wait()
}

// Exchange sends a request as it is and returns the answer, which may hold a
// JSON-RPC error. When ctx ends, the request is cancelled on the server. A
// request is sent again only if it is known not to have run. Any other message
// is sent as by Send, and has no answer.
func (c *Conn) Exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	return c.intercepted(ctx, x)
}

func (c *Conn) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	if !x.Request.IsRequest() {
		return nil, c.send(ctx, x.Request)
	}
	if list, isList := mcp.ListOf(x.Request.Method); isList {
		return c.exchangeList(ctx, x, list)
	}
	switch method := x.Request.Method; {
	case method == mcp.CallTool:
		return c.exchangeWithHeaders(ctx, x, c.tools)
	case mcp.IsAboutEvent(method):
		return c.exchangeWithHeaders(ctx, x, c.events)
	case method == mcp.ListEvents:
		return c.exchangeAndLearn(ctx, x, c.events)
	case method == mcp.Listen:
		return c.exchangeListen(ctx, x)
	}
	answer, err := c.deliver(ctx, x)
	if err == nil && answer.Error == nil {
		c.settings.note(x.Request)
	}
	return answer, err
}

func (c *Conn) deliver(ctx context.Context, x Exchange) (answer *jsonrpc.Message, err error) {
	err = c.onSomeSession(ctx, func(s *mcpSession) error {
		answer, err = c.exchangeOn(ctx, s, x)
		return err
	})
	return answer, err
}

// onSomeSession calls send with the current session. If the session is lost before the message has run, it retries with a new session.
func (c *Conn) onSomeSession(ctx context.Context, send func(*mcpSession) error) error {
	for resends := 0; ; resends++ {
		s, err := c.session(ctx)
		if err != nil {
			return fault.NotRun(err)
		}
		s.inUse.Begin()
		err = send(s)
		s.inUse.End()
		if !isNotRun(err) || ctx.Err() != nil || resends == maxResends {
			return markIfUnsent(err)
		}
	}
}

// Send delivers a notification, or the answer to a request of the server's.
func (c *Conn) Send(ctx context.Context, m *jsonrpc.Message) error {
	if m.IsRequest() {
		return c.send(ctx, m)
	}
	_, err := c.Exchange(ctx, Exchange{Request: m, Origin: caller.Operator()})
	return err
}

func (c *Conn) send(ctx context.Context, m *jsonrpc.Message) error {
	if m.IsResponse() {
		return c.respond(ctx, m, nil)
	}
	var first *mcpSession
	return c.onSomeSession(ctx, func(s *mcpSession) error {
		if first = cmp.Or(first, s); s != first && m.Method == mcp.Initialized {
			return nil // The new session's handshake has sent its own.
		}
		return s.transport.send(ctx, m)
	})
}

// Reply answers a request of the server's: with err if there is one, and otherwise with result.
func (c *Conn) Reply(request *jsonrpc.Message, result rawjson.Value, err error) {
	if err := c.respond(c.life, jsonrpc.NewResponse(request.ID, result, err), request); err != nil {
		c.opts.verbosef("cannot answer %s: %v", request.Method, err)
	}
}

// respond sends the answer to a question on the session that asked it. It does not wait for a live
// session, because a server may ask during the handshake.
func (c *Conn) respond(ctx context.Context, response, request *jsonrpc.Message) error {
	// Match by the request itself if it is known, because a restarted server may have reused the id.
	key := jsonrpc.Key(response.ID)
	open := c.questions.TakeAll(func(q question.Question) bool {
		return q.Request == request || request == nil && jsonrpc.Key(q.ID) == key
	})
	if open == nil {
		return errors.New("the server is not waiting for this answer")
	}
	return open[0].Reply(ctx, response)
}

// NewID returns a request id that is not in use on this connection.
func (c *Conn) NewID() rawjson.Value {
	id := rawjson.Int(c.lastID.Add(1))
	if c.idPrefix == "" {
		return id
	}
	return rawjson.Quote(c.idPrefix + string(id))
}

// cleanupContext returns a context with a short timeout, for a message that should be sent even though ctx has ended.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
}

func sendCancellation(ctx context.Context, request *jsonrpc.Message, send func(context.Context, *jsonrpc.Message) error) {
	if notice := cancelNotice(ctx, request); notice != nil {
		ctx, cancel := cleanupContext(ctx)
		defer cancel()
		_ = send(ctx, notice) // The request's caller has gone, so there is nobody to report a failure to.
	}
}
