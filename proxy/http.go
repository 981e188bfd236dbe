package proxy

import (
	"container/list"
	"context"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"mcpq/internal/base/backlog"
	"mcpq/internal/base/throttle"
	"mcpq/internal/relay"
	"mcpq/internal/relay/access"
	"mcpq/internal/relay/bridge"
	"mcpq/internal/relay/ledger"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/card"
	"mcpq/mcpconn"
)

// Path is the URL path at which a Server serves MCP.
const Path = "/mcp"

const (
	keepAliveInterval = 15 * time.Second
	headerTimeout     = 10 * time.Second
	bodyTimeout       = 2 * time.Minute
	connectionIdle    = 2 * time.Minute

	defaultMemory = 256 << 20
)

// Server offers an MCP server over HTTP. It is safe for concurrent use.
type Server struct {
	opts     HTTPOptions
	trace    tracer
	bridge   *bridge.Bridge
	log      *slog.Logger
	workers  workers
	sessions mcpSessions
	metrics  metrics
	rates    throttle.Throttle
	health   health
	budget   budget
	shares   shares
	// sharesLegacy is set if legacy sessions share an upstream connection instead of having one each.
	sharesLegacy bool
	// unanswered counts the requests that are waiting for the upstream server.
	unanswered atomic.Int64

	// serving is cancelled when the drain begins. working is cancelled when the drain times out.
	serving, working context.Context
	stopServing      context.CancelCauseFunc
	stopWorking      context.CancelCauseFunc

	active   wait.Count
	lastUsed atomic.Int64
}

// NewServer returns a Server, which starts nothing until it is used. The caller must Close it.
func NewServer(opts Options, httpOpts HTTPOptions) *Server {
	httpOpts.Limits = httpOpts.orDefault()
	s := &Server{opts: httpOpts, trace: opts.TraceHost, health: health{checking: wait.NewLock()}, budget: budget{limit: int64(httpOpts.Memory), answers: backlog.New(httpOpts.Memory)}}
	opts.Conn.Bridge.Backlog, s.sharesLegacy = s.budget.answers, opts.Sharing != ShareNothing
	bridgeOpts := opts.forBridge()
	bridgeOpts.Gate.ForCallers, bridgeOpts.Failures.TellsNotRun = httpOpts.identifiesCallers(), httpOpts.IsSession
	if !httpOpts.IsSession {
		bridgeOpts.Failures.OperatorsLog = bridgeOpts.Log
	}
	bridgeOpts.Record = func(e access.Entry) {
		if s.metrics.tools.count(e); !opts.logAccess(e) {
			s.metrics.unlogged.Add(1)
		}
	}
	s.bridge, s.log = bridge.New(bridgeOpts), bridgeOpts.Log
	s.working, s.stopWorking = context.WithCancelCause(context.Background())
	s.serving, s.stopServing = context.WithCancelCause(s.working)
	s.workers = newWorkers(s.working)
	s.sessions = mcpSessions{
		bridge: s.bridge, limits: httpOpts.Limits, log: s.log, budget: &s.budget, names: opts.Conn.NameSetting, all: map[string]*mcpSession{}, byCaller: map[string]*list.List{},
		starting: make(chan struct{}, httpOpts.Starting), places: make(chan struct{}, httpOpts.Sessions),
	}
	s.lastUsed.Store(time.Now().UnixNano())
	return s
}

// Connect opens the shared upstream connection without waiting for the first request. If that
// connection was opened earlier and has been lost, Connect waits for it to be restored.
func (s *Server) Connect(ctx context.Context) (mcpconn.ServerDetails, error) {
	server, err := s.bridge.Shared(ctx)
	if err == nil && server.Err() != nil {
		err = server.Ping(ctx)
	}
	if err != nil {
		return mcpconn.ServerDetails{}, err
	}
	return server.Server(), nil
}

func (s *Server) named(advice string) string { return s.sessions.names.In(advice) }

// IdleFor returns how long the Server has had no open request, no open stream and no running task.
func (s *Server) IdleFor() time.Duration { return min(s.unusedFor(), s.bridge.Ledger.IdleFor()) }

// Load returns the work that is under way.
func (s *Server) Load() ledger.Load { return s.bridge.Ledger.Total() }

// WasUsed reports whether any client has made a request that may have given the upstream server state. Listing does not count.
func (s *Server) WasUsed() bool { return s.bridge.Ledger.WasUsed() }

func (s *Server) unusedFor() time.Duration {
	if !s.active.IsZero() {
		return 0
	}
	return time.Since(time.Unix(0, s.lastUsed.Load()))
}

// Close ends all sessions and upstream connections, and stops the server processes that they started.
func (s *Server) Close() {
	s.stopWorking(relay.ErrShuttingDown)
	s.sessions.closeAll()
	s.bridge.Close()
}

// Serve serves until ctx ends, and then lets the requests in flight finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: s.handler(listener.Addr().Network() == "unix"), TLSConfig: s.opts.TLS,
		ReadHeaderTimeout: headerTimeout, IdleTimeout: connectionIdle,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	_, err := wait.Do(ctx, func() (any, error) {
		if s.opts.TLS != nil {
			return nil, server.ServeTLS(listener, "", "")
		}
		return nil, server.Serve(listener)
	})
	drained, cancel := context.WithCancel(context.Background())
	go func() { // Shutdown would also wait for connections on which nothing was ever sent.
		defer cancel()
		s.Drain()
	}()
	if server.Shutdown(drained) != nil {
		_ = server.Close() // The server is shutting down, so the error is of no use.
	}
	return err
}

// Handler returns the HTTP handler for a program that serves on its own Unix socket instead of calling
// Serve. The program must call Handler only once, and call Drain when it stops serving.
func (s *Server) Handler() http.Handler { return s.handler(true) }

// Drain ends the streams, and returns when the requests in flight have finished or Limits.Drain has passed.
func (s *Server) Drain() {
	const lastWords = time.Second // This is the time allowed for sending errors to the requests that did not finish.
	s.log.Info("draining", "requests", s.metrics.inFlight.Load())
	s.stopServing(relay.ErrShuttingDown)
	overdue := time.AfterFunc(s.opts.Drain, func() { s.stopWorking(relay.ErrShuttingDown) })
	defer overdue.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), s.opts.Drain+lastWords)
	defer cancel()
	s.awaitQuiet(ctx)
}

// awaitQuiet returns once no handler has been running for a short time. The delay lets net/http flush the last answers.
func (s *Server) awaitQuiet(ctx context.Context) {
	const moment = 50 * time.Millisecond
	for ctx.Err() == nil && s.unusedFor() < moment {
		if s.active.AwaitZero(ctx) == nil {
			_ = wait.For(ctx, moment) // The loop notices if ctx has ended.
		}
	}
}

func (s *Server) handler(onUnixSocket bool) http.Handler {
	go s.sessions.sweep(s.serving)
	mux := http.NewServeMux()
	for _, path := range []string{Path, Path + "/{$}", "/{$}"} {
		mux.Handle("POST "+path, s.admitted(s.post))
		mux.Handle("GET "+path, s.admitted(s.get))
		mux.Handle("DELETE "+path, s.admitted(s.delete))
	}
	mux.Handle("GET /sse", s.admitted(s.getOldSSE))
	mux.Handle("POST /message", s.admitted(s.postOldSSE))
	mux.HandleFunc("GET /metrics", s.serveMetrics)
	mux.HandleFunc("GET /healthz", s.serveHealth)
	open := map[string]http.Handler{Path + card.Path: http.HandlerFunc(s.serveCard)}
	maps.Copy(open, s.opts.Open)
	for _, handlers := range []map[string]http.Handler{s.opts.Public, open} {
		for pattern, handler := range handlers {
			mux.Handle(pattern, handler)
		}
	}
	isOpen := func(r *http.Request) bool {
		_, pattern := mux.Handler(r)
		return open[pattern] != nil
	}
	return s.checkOrigin(mux, isOpen, onUnixSocket)
}

// A watchedRefusal records the status with which HTTPOptions.Identify refuses a request.
type watchedRefusal struct {
	http.ResponseWriter
	status int
}

func (w *watchedRefusal) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *watchedRefusal) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (s *Server) admitted(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		watched := &watchedRefusal{w, http.StatusUnauthorized}
		who, ok := s.opts.identify(watched, r)
		if r = r.WithContext(context.WithValue(r.Context(), callerKey{}, who)); !ok {
			s.noteRefusal(r, nil, watched.status)
			return
		}
		s.active.Begin()
		defer func() {
			s.lastUsed.Store(time.Now().UnixNano())
			s.active.End()
		}()
		serve(w, r)
	}
}
