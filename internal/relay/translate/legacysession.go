// Package translate converts between the protocol eras, so that a host can use a server of the other era. It also lets
// many legacy hosts share one server. A host that has a server of its own era to itself does not go through this package.
package translate

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/question"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

const (
	maxSubscriptions = 1024

	// listenGrace is how long initialize waits for the subscription to list changes to be established.
	listenGrace = time.Second
)

// A LegacySession is the Upstream of one legacy host. It holds the host's session state when the server cannot, either because
// the server is modern and has no sessions, or because many hosts share its one session. It is safe for concurrent use.
type LegacySession struct {
	life               context.Context
	conn               *mcpconn.Conn
	notify             func(*jsonrpc.Message)
	roots              rawjson.Value
	info, capabilities rawjson.Value
	questions          question.Pending

	mu            sync.Mutex
	initialized   bool
	logLevel      string
	subscriptions map[string]context.CancelFunc
	finished      finishedTasks
}

// NewLegacySession returns a session that lasts until life ends, and the response to the host's initialize. The notify function
// receives messages that belong to no request. If roots is set, it is the answer to roots/list, and the host is not asked.
func NewLegacySession(life context.Context, conn *mcpconn.Conn, initialize *jsonrpc.Message, notify func(*jsonrpc.Message), roots rawjson.Value) (*LegacySession, *jsonrpc.Message) {
	s := &LegacySession{
		life: life, conn: conn, notify: notify, roots: roots, subscriptions: map[string]context.CancelFunc{},
		info: initialize.Params.Get("clientInfo"), capabilities: initialize.Params.Get("capabilities").Or(rawjson.NewObject()),
	}
	server := conn.Server()
	if lists := mcp.AllLists().Within(server.Capabilities); !lists.Empty() {
		ctx, cancel := context.WithTimeout(life, listenGrace)
		defer cancel()
		_, _ = wait.On(ctx, s.listen(life, lists, nil)) // The session is usable without that stream.
	}
	requested := initialize.Params.Get("protocolVersion").Text()
	return s, jsonrpc.NewResponse(initialize.ID, legacyGreeting(server, requested), nil)
}

func legacyGreeting(server mcpconn.ServerDetails, requested string) rawjson.Value {
	if !mcp.IsLegacy(requested) {
		requested = mcp.LegacyVersion
	}
	if server.Modern() {
		return rawjson.NewObject().WithText("protocolVersion", requested).
			With("capabilities", legacyCapabilities(server.Capabilities)).
			With("serverInfo", server.Info.Or(mcp.Implementation("unknown", "0"))).
			With("instructions", server.Instructions.Or(nil))
	}
	// Do not offer tasks/list, which would show other hosts' tasks.
	capabilities := server.Capabilities.With("tasks", server.Capabilities.Get("tasks").Without("list"))
	return server.Greeting.Result.WithText("protocolVersion", min(requested, server.Version)).With("capabilities", capabilities)
}

// listen forwards change notifications until ctx ends. The channel yields nil once the subscription is established, or else an error.
func (s *LegacySession) listen(ctx context.Context, filter mcp.Filter, sent func()) <-chan error {
	begun := make(chan error, 2)
	go func() {
		begun <- s.conn.Listen(ctx, mcpconn.Listener{Filter: filter, Changed: s.announce, Sent: sent, Ready: func(agreed mcp.Filter) {
			if agreed.Empty() {
				begun <- jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "the server offers no such subscription")
			} else {
				begun <- nil
			}
		}})
	}()
	return begun
}

func (s *LegacySession) announce(change *jsonrpc.Message) {
	s.mu.Lock()
	initialized := s.initialized
	s.mu.Unlock()
	if initialized || change.Method == mcp.ResourceUpdated {
		s.notify(change)
	}
}

// Exchange implements relay.Upstream.
func (s *LegacySession) Exchange(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	if !x.Request.IsRequest() {
		return nil, s.send(ctx, x.Request)
	}
	return underHostsID(ctx, x, s.serve)
}

func (s *LegacySession) serve(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	switch params := x.Request.Params; x.Request.Method {
	case mcp.Ping:
		return relay.Respond(x.Request, nil, nil)
	case mcp.SetLogLevel:
		return relay.Respond(x.Request, nil, s.setLogLevel(ctx, params.Get("level").Text()))
	case mcp.Subscribe:
		return relay.Respond(x.Request, nil, s.subscribe(ctx, params.Get("uri").Text(), x.Sent))
	case mcp.Unsubscribe:
		s.unsubscribe(params.Get("uri").Text())
		return relay.Respond(x.Request, nil, nil)
	case mcp.ListTasks:
		return nil, jsonrpc.MethodNotFound(mcp.ListTasks)
	}
	ctx, cancel := context.WithCancel(ctx) // Cancelling it withdraws the questions that are still open.
	defer cancel()
	handler := s.handlerFor(x)
	if s.conn.Server().Modern() {
		result, err := s.callModern(ctx, x.Request, handler)
		return relay.Respond(x.Request, result, err)
	}
	x.Related = func(m *jsonrpc.Message) { s.conn.Handle(ctx, handler, m) }
	return s.conn.Exchange(ctx, x)
}

// send handles a host's notification or response. It does not forward those that refer to ids or a handshake that the server has never seen.
func (s *LegacySession) send(ctx context.Context, m *jsonrpc.Message) error {
	switch {
	case m.IsResponse():
		_, err := s.questions.Answer(ctx, m)
		return err
	case m.Method == mcp.Initialized:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.initialized = true
		return nil
	case m.Method == mcp.Cancelled, m.Method == mcp.Progress, s.conn.Server().Modern():
		return nil
	default:
		return s.conn.Send(ctx, m)
	}
}

func (s *LegacySession) level() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logLevel
}

func (s *LegacySession) setLogLevel(ctx context.Context, level string) error {
	if mcp.Severity(level) < 0 {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%q is not a log level", level)
	}
	s.conn.AskForLogs(ctx, level)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logLevel = level
	return nil
}

func (s *LegacySession) subscribe(ctx context.Context, uri string, sent func()) error {
	s.mu.Lock()
	if s.subscriptions[uri] != nil || len(s.subscriptions) >= maxSubscriptions {
		defer s.mu.Unlock()
		if s.subscriptions[uri] != nil {
			return nil
		}
		return jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "a session may have up to %d subscriptions", maxSubscriptions)
	}
	life, stop := context.WithCancel(s.life)
	s.subscriptions[uri] = stop
	s.mu.Unlock()

	refusal, err := wait.On(ctx, s.listen(life, mcp.Filter{URIs: []string{uri}}, sent))
	if err = cmp.Or(err, refusal); err != nil {
		s.unsubscribe(uri)
	}
	return err
}

func (s *LegacySession) unsubscribe(uri string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stop := s.subscriptions[uri]; stop != nil {
		stop()
		delete(s.subscriptions, uri)
	}
}

func (s *LegacySession) handlerFor(x relay.Exchange) mcpconn.Handler {
	return mcpconn.Handler{
		Sent: x.Sent, Origin: x.Origin,
		Notify: func(m *jsonrpc.Message) {
			unwanted := m.Method == mcp.Log && !mcp.WantsLog(cmp.Or(s.level(), "debug"), m.Params.Get("level").Text())
			if !unwanted && m.Method != mcp.Cancelled {
				x.Related(m)
			}
		},
		Answer: func(ctx context.Context, request *jsonrpc.Message) (rawjson.Value, error) {
			return s.ask(ctx, request, x.Related)
		},
	}
}

// ask sends a question to the host as a server request, with a newly generated id, and waits for the answer.
func (s *LegacySession) ask(ctx context.Context, request *jsonrpc.Message, send func(*jsonrpc.Message)) (rawjson.Value, error) {
	switch {
	case request.Method == mcp.ListRoots && s.roots != nil:
		return s.roots, nil
	case !mcp.Declares(s.capabilities, request):
		return nil, relay.NotDeclared(request)
	}
	id, params := rawjson.Quote(rand.Text()), request.Params
	if params.Get("mode").Is("url") {
		params = params.WithDefault("elicitationId", id) // The legacy era requires this, and the modern one dropped it.
	}
	answer, err := s.questions.Ask(ctx, jsonrpc.NewRequest(id, request.Method, params), send)
	if err != nil {
		s.notify(jsonrpc.NewNotification(mcp.Cancelled, rawjson.NewObject().With("requestId", id)))
		return nil, err
	}
	return answer.Outcome()
}
