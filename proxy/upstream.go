package proxy

import (
	"context"
	"sync"
	"time"

	"mcpq/internal/jsonrpc"
	"mcpq/internal/mcp"
	"mcpq/internal/rawjson"
	"mcpq/internal/wait"
	"mcpq/mcpconn"
)

// failureMemory keeps a queue of requests from each waiting for a server that is down.
const failureMemory = 500 * time.Millisecond

// An upstream is a connection that is not tied to one legacy session.
type upstream struct {
	conn *mcpconn.Conn
	// modern serves a modern request, whichever era the server speaks.
	modern exchangeFunc
}

type era int

const (
	modernEra era = iota
	legacyEra
)

func eraOf(conn *mcpconn.Conn) era {
	if conn.Server().Modern() {
		return modernEra
	}
	return legacyEra
}

// upstreams holds the shared connection for hosts of each era. They are one
// and the same unless the server speaks both.
type upstreams struct {
	mu    sync.Mutex
	byEra [2]*dialling
}

type dialling struct {
	done     chan struct{}
	upstream *upstream
	err      error
	failedAt time.Time
}

// shared returns the connection for hosts of an era, opening it if need be.
// Adjust may change the options with which that is done.
func (r *relay) shared(ctx context.Context, hosts era, adjust func(*mcpconn.Options)) (*upstream, error) {
	if r.Sharing == ShareAll {
		hosts = modernEra
	}
	u := &r.upstreams
	u.mu.Lock()
	d := u.byEra[hosts]
	if d == nil || d.err != nil && time.Since(d.failedAt) > failureMemory {
		d = &dialling{done: make(chan struct{})}
		u.byEra[hosts] = d
		go r.dialShared(d, hosts, adjust)
	}
	u.mu.Unlock()
	if _, err := wait.On(ctx, d.done); err != nil {
		return nil, err
	}
	return d.upstream, d.err
}

// opened returns the connection for hosts of an era, if there is one yet.
func (r *relay) opened(hosts era) *upstream {
	r.upstreams.mu.Lock()
	defer r.upstreams.mu.Unlock()
	if d := r.upstreams.byEra[hosts]; d != nil {
		return d.upstream
	}
	return nil
}

func (r *relay) dialShared(d *dialling, hosts era, adjust func(*mcpconn.Options)) {
	defer close(d.done)
	life, hangUp := context.WithCancel(r.life)
	fresh, err := r.newUpstream(life, hosts, adjust)

	r.upstreams.mu.Lock()
	defer r.upstreams.mu.Unlock()
	d.upstream, d.err, d.failedAt = fresh, err, time.Now()
	other := r.upstreams.byEra[1-hosts]
	if err == nil && other != nil && other.upstream != nil && eraOf(other.upstream.conn) == eraOf(fresh.conn) {
		d.upstream = other.upstream
	}
	if d.upstream != fresh || err != nil {
		hangUp()
	} else {
		context.AfterFunc(r.life, hangUp)
	}
}

func (r *relay) newUpstream(life context.Context, hosts era, adjust func(*mcpconn.Options)) (*upstream, error) {
	opts := r.Conn
	opts.Shared, opts.PreferLegacy = !r.oneHost, hosts == legacyEra
	// Its callers are not known yet, so it offers all; each question is then
	// checked against the caller that it is for.
	opts.Capabilities = rawjson.Value(`{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}`)
	opts.Handler = mcpconn.Handler{Answer: r.answerUntied}
	if adjust != nil {
		adjust(&opts)
	}
	conn, err := r.connect(life, opts)
	if err != nil {
		return nil, err
	}
	if conn.Server().Modern() {
		return &upstream{conn: conn, modern: conn.Exchange}, nil
	}
	return &upstream{conn: conn, modern: newModernizer(life, conn, r.Roots).exchange}, nil
}

// answerUntied deals with a question that could be meant for more than one caller, or for none.
func (r *relay) answerUntied(_ context.Context, question *jsonrpc.Message) (rawjson.Value, error) {
	if question.Method == mcp.ListRoots && r.Roots != nil {
		return r.Roots, nil
	}
	r.Log.Debug("refused a server request that belongs to no single call", "method", question.Method)
	return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "the bridge cannot tell which of its calls this request belongs to")
}

func notDeclared(question *jsonrpc.Message) error {
	return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "the client does not support this %s", question.Method)
}

// check asks the server for a sign of life. Any answer is one.
func (r *relay) check(ctx context.Context) error {
	u, err := r.shared(ctx, modernEra, nil)
	if err != nil {
		return err
	}
	return u.conn.Ping(ctx)
}

func keepAlive(life context.Context, conn *mcpconn.Conn, interval time.Duration) {
	for wait.For(life, interval) == nil {
		ctx, cancel := context.WithTimeout(life, interval)
		_ = conn.Ping(ctx) // the connection reports its own losses
		cancel()
	}
}
