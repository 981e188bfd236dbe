package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

const (
	maxSubscriptions = 1024

	// listenGrace is how long initialize waits for the stream of list changes.
	listenGrace = time.Second
)

// A guest keeps a legacy host's session where the server cannot: because it is
// modern and has none, or because its one session is shared.
type guest struct {
	host               *host
	conn               *mcpconn.Conn
	info, capabilities rawjson.Value

	mu            sync.Mutex
	initialized   bool
	logLevel      string
	subscriptions map[string]context.CancelFunc
	questions     map[string]chan *jsonrpc.Message
	finished      finishedTasks
}

// newGuest also returns the answer to initialize.
func newGuest(h *host, conn *mcpconn.Conn, initialize *jsonrpc.Message) (*guest, *jsonrpc.Message) {
	g := &guest{
		host: h, conn: conn, info: initialize.Params.Get("clientInfo"),
		capabilities:  initialize.Params.Get("capabilities").Or(rawjson.NewObject()),
		subscriptions: map[string]context.CancelFunc{}, questions: map[string]chan *jsonrpc.Message{},
	}
	server := conn.Server()
	if lists := mcp.AllLists().Within(server.Capabilities); !lists.Empty() {
		ctx, cancel := context.WithTimeout(h.life, listenGrace)
		defer cancel()
		_, _ = wait.On(ctx, g.listen(h.life, lists, nil)) // the session is usable without it
	}
	requested := initialize.Params.Get("protocolVersion").Text()
	return g, jsonrpc.NewResponse(initialize.ID, legacyGreeting(server, requested), nil)
}

func legacyGreeting(server mcpconn.Server, requested string) rawjson.Value {
	if !mcp.IsLegacy(requested) {
		requested = mcp.LegacyVersion
	}
	if server.Modern() {
		return rawjson.NewObject().WithText("protocolVersion", requested).
			With("capabilities", legacyCapabilities(server.Capabilities)).
			With("serverInfo", server.Info.Or(mcp.Implementation("unknown", "0"))).
			With("instructions", server.Instructions.Or(nil))
	}
	// A list of tasks would show the other guests'.
	capabilities := server.Capabilities.With("tasks", server.Capabilities.Get("tasks").Without("list"))
	return server.Greeting.Result.WithText("protocolVersion", min(requested, server.Version)).With("capabilities", capabilities)
}

// listen forwards changes until ctx ends. Its channel tells whether that has begun.
func (g *guest) listen(ctx context.Context, filter mcp.Filter, sent func()) <-chan error {
	begun := make(chan error, 2)
	go func() {
		begun <- g.conn.Listen(ctx, mcpconn.Listener{Filter: filter, Changed: g.announce, Sent: sent, Ready: func(agreed mcp.Filter) {
			if agreed.Empty() {
				begun <- jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "the server offers no such subscription")
			} else {
				begun <- nil
			}
		}})
	}()
	return begun
}

func (g *guest) announce(change *jsonrpc.Message) {
	g.mu.Lock()
	initialized := g.initialized
	g.mu.Unlock()
	if initialized || change.Method == mcp.ResourceUpdated {
		g.host.notify(change)
	}
}

// Exchange implements backend.
func (g *guest) Exchange(ctx context.Context, x mcpconn.Exchange) (*jsonrpc.Message, error) {
	switch params := x.Request.Params; x.Request.Method {
	case mcp.Ping:
		return respond(x.Request, nil, nil)
	case mcp.SetLogLevel:
		return respond(x.Request, nil, g.setLogLevel(ctx, params.Get("level").Text()))
	case mcp.Subscribe:
		return respond(x.Request, nil, g.subscribe(ctx, params.Get("uri").Text(), x.Sent))
	case mcp.Unsubscribe:
		g.unsubscribe(params.Get("uri").Text())
		return respond(x.Request, nil, nil)
	case mcp.ListTasks:
		return nil, jsonrpc.MethodNotFound(mcp.ListTasks)
	}
	ctx, cancel := context.WithCancel(ctx) // withdraws the questions that are still open
	defer cancel()
	handler := g.handlerFor(x)
	if g.conn.Server().Modern() {
		result, err := g.callModern(ctx, x.Request, handler)
		return respond(x.Request, result, err)
	}
	x.Related = func(m *jsonrpc.Message) { g.conn.Handle(ctx, handler, m) }
	return g.conn.Exchange(ctx, x)
}

// Send implements backend.
func (g *guest) Send(ctx context.Context, m *jsonrpc.Message) error {
	g.mu.Lock()
	g.initialized = g.initialized || m.Method == mcp.Initialized
	answered := g.questions[jsonrpc.Key(m.ID)]
	delete(g.questions, jsonrpc.Key(m.ID))
	g.mu.Unlock()
	switch {
	case answered != nil:
		answered <- m
	case m.IsResponse(), m.Method == mcp.Initialized, m.Method == mcp.Cancelled, m.Method == mcp.Progress:
		// These speak of ids and a handshake that the server has never seen.
	case !g.conn.Server().Modern():
		return g.conn.Send(ctx, m)
	}
	return nil
}

func (g *guest) level() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.logLevel
}

func (g *guest) setLogLevel(ctx context.Context, level string) error {
	if mcp.Severity(level) < 0 {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%q is not a log level", level)
	}
	g.conn.AskForLogs(ctx, level)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.logLevel = level
	return nil
}

func (g *guest) subscribe(ctx context.Context, uri string, sent func()) error {
	g.mu.Lock()
	if g.subscriptions[uri] != nil || len(g.subscriptions) >= maxSubscriptions {
		defer g.mu.Unlock()
		if g.subscriptions[uri] != nil {
			return nil
		}
		return jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "a session may have up to %d subscriptions", maxSubscriptions)
	}
	life, stop := context.WithCancel(g.host.life)
	g.subscriptions[uri] = stop
	g.mu.Unlock()

	refusal, err := wait.On(ctx, g.listen(life, mcp.Filter{URIs: []string{uri}}, sent))
	if err = cmp.Or(err, refusal); err != nil {
		g.unsubscribe(uri)
	}
	return err
}

func (g *guest) unsubscribe(uri string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if stop := g.subscriptions[uri]; stop != nil {
		stop()
		delete(g.subscriptions, uri)
	}
}

func (g *guest) handlerFor(x mcpconn.Exchange) mcpconn.Handler {
	return mcpconn.Handler{
		Sent: x.Sent,
		Notify: func(m *jsonrpc.Message) {
			unwanted := m.Method == mcp.Log && !mcp.WantsLog(cmp.Or(g.level(), "debug"), m.Params.Get("level").Text())
			if !unwanted && m.Method != mcp.Cancelled {
				x.Related(m)
			}
		},
		Answer: func(ctx context.Context, question *jsonrpc.Message) (rawjson.Value, error) {
			return g.ask(ctx, question, x.Related)
		},
	}
}

// ask puts a question to the host as a server request, under an id of the guest's own.
func (g *guest) ask(ctx context.Context, question *jsonrpc.Message, send func(*jsonrpc.Message)) (rawjson.Value, error) {
	switch roots := g.host.relay.Roots; {
	case question.Method == mcp.ListRoots && roots != nil:
		return roots, nil
	case !mcp.Declares(g.capabilities, question):
		return nil, notDeclared(question)
	}
	id, params := rawjson.Quote(rand.Text()), question.Params
	if params.Get("mode").Is("url") {
		params = params.WithDefault("elicitationId", id) // which the modern era dropped
	}
	answered := make(chan *jsonrpc.Message, 1)
	g.setQuestion(id, answered)
	defer g.setQuestion(id, nil)

	send(jsonrpc.NewRequest(id, question.Method, params))
	answer, err := wait.On(ctx, answered)
	if err != nil {
		g.host.notify(jsonrpc.NewNotification(mcp.Cancelled, rawjson.NewObject().With("requestId", id)))
		return nil, err
	}
	return answer.Outcome()
}

func (g *guest) setQuestion(id rawjson.Value, answered chan *jsonrpc.Message) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.questions[jsonrpc.Key(id)] = answered; answered == nil {
		delete(g.questions, jsonrpc.Key(id))
	}
}
