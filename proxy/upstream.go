package proxy

import (
	"context"
	"errors"
	"sync"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// failureMemory keeps a queue of requests from each waiting for a server that is down.
const failureMemory = 500 * time.Millisecond

// An upstream is a connection to the server, from when it begins to be opened until it is closed.
type upstream struct {
	// opened is closed once conn and modern, or err, are set.
	opened   chan struct{}
	conn     *mcpconn.Conn
	err      error
	failedAt time.Time
	// modern serves a modern request, whichever era the server speaks.
	modern exchangeFunc

	hangUp context.CancelFunc
	// closed is closed once the server's processes are gone.
	closed chan struct{}
	// takeover is read for as long as a legacy host can take the handshake over.
	takeover chan mcpconn.Takeover
	// onlyProbed is set while nothing but health checks has used it. The lock of upstreams guards it.
	onlyProbed bool
}

func (u *upstream) await(ctx context.Context) (*upstream, error) {
	if _, err := wait.On(ctx, u.opened); err != nil {
		return nil, err
	}
	return u, u.err
}

func (u *upstream) isOpen() bool { return wait.IsClosed(u.opened) && u.err == nil }

func (u *upstream) isStale() bool {
	return wait.IsClosed(u.opened) && u.err != nil && time.Since(u.failedAt) > failureMemory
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

// upstreams are the relay's connections. A server that is a process may hold a
// lock or a port, so a second is started only where a host needs one of its own.
type upstreams struct {
	mu sync.Mutex
	// byEra holds the shared one for hosts of each era. They are one and the same unless the server speaks both.
	byEra [2]*upstream
	// private holds those of legacy sessions.
	private map[*upstream]bool
	// retired is the last that had to make way, and must be gone before another starts.
	retired *upstream
}

func (r *relay) startsProcesses() bool {
	_, isCommand := r.Target.(mcpconn.Command)
	return isCommand
}

// open begins to open a connection that lasts until life ends. The caller holds the lock of upstreams.
func (r *relay) open(life context.Context, connect func(context.Context, *upstream) error) *upstream {
	life, hangUp := context.WithCancel(life)
	u := &upstream{opened: make(chan struct{}), closed: make(chan struct{}), takeover: make(chan mcpconn.Takeover), hangUp: hangUp}
	if r.life.Err() != nil {
		u.err = errShuttingDown
		hangUp()
		close(u.opened)
		close(u.closed)
		return u
	}
	retired := r.upstreams.retired
	r.chores.Go(func() {
		defer close(u.closed)
		defer hangUp()
		if retired != nil {
			<-retired.closed
		}
		if u.err = context.Cause(life); u.err == nil {
			u.err = connect(life, u)
		}
		u.failedAt = time.Now()
		if close(u.opened); u.err == nil {
			<-life.Done()
			u.conn.Close()
		}
	})
	return u
}

func (r *relay) connect(life context.Context, u *upstream, opts mcpconn.Options) (err error) {
	alsoTell := opts.OnLost
	opts.OnLost = func(err error, forGood bool) {
		r.losses.Add(1)
		r.reads.invalidate()
		r.Log.Warn("lost the server", "reconnecting", !forGood, "error", err)
		if alsoTell != nil {
			alsoTell(err, forGood)
		}
		if forGood {
			r.forgetPrivate(u)
		}
	}
	if u.conn, err = mcpconn.Connect(life, r.Target, opts); err != nil {
		r.Log.Error("cannot reach the server", "error", err)
		return err
	}
	if u.modern = u.conn.Exchange; !u.conn.Server().Modern() {
		u.modern = newModernizer(life, u.conn, r.Roots).exchange
		if r.Ping > 0 {
			go keepAlive(life, u.conn, r.Ping)
		}
	}
	return nil
}

// private begins to open a legacy session's own connection.
func (r *relay) private(life context.Context, opts mcpconn.Options) *upstream {
	us := &r.upstreams
	us.mu.Lock()
	defer us.mu.Unlock()
	replaces := r.oneHost && r.startsProcesses()
	if shared := us.byEra[modernEra]; shared != nil && (replaces || shared.onlyProbed && r.startsProcesses()) {
		us.retire(shared)
	}
	u := r.open(life, func(life context.Context, u *upstream) error { return r.connect(life, u, opts) })
	if us.private[u] = true; replaces {
		us.byEra[modernEra] = u
	}
	go func() {
		<-u.closed
		r.forgetPrivate(u)
	}()
	return u
}

func (r *relay) forgetPrivate(u *upstream) {
	r.upstreams.mu.Lock()
	defer r.upstreams.mu.Unlock()
	delete(r.upstreams.private, u)
}

// retire closes the modern hosts' connection. One that is still starting is left
// to finish, since a server that is cut off then may leave its lock behind.
func (us *upstreams) retire(u *upstream) {
	us.byEra[modernEra], us.retired = nil, u
	go func() {
		<-u.opened
		u.hangUp()
	}()
}

// shared returns the connection for hosts of an era, and begins to open it if
// need be. Adjust may change the options with which that is done.
func (r *relay) shared(hosts era, adjust func(*mcpconn.Options)) *upstream {
	r.upstreams.mu.Lock()
	defer r.upstreams.mu.Unlock()
	u := r.sharedLocked(hosts, adjust)
	u.onlyProbed = false
	return u
}

func (r *relay) sharedLocked(hosts era, adjust func(*mcpconn.Options)) *upstream {
	if r.Sharing == ShareAll {
		hosts = modernEra
	}
	us := &r.upstreams
	if u := us.byEra[hosts]; u == nil || u.isStale() {
		other := us.byEra[1-hosts]
		us.byEra[hosts] = r.open(r.life, func(life context.Context, u *upstream) error {
			return r.connectShared(life, u, other, r.sharedOptions(u, hosts, adjust))
		})
		us.byEra[hosts].onlyProbed = true
	}
	return us.byEra[hosts]
}

// connectShared uses the connection of the other era's hosts where that is as good as a new one, or all there can be.
func (r *relay) connectShared(life context.Context, u, other *upstream, opts mcpconn.Options) error {
	if other != nil {
		<-other.opened
	}
	if other == nil || other.err != nil {
		return r.connect(life, u, opts)
	}
	// The other hosts' own era was tried first. If the server has not taken that, it speaks only this one.
	if wantsModern := !opts.PreferLegacy; other.conn.Server().Modern() != wantsModern {
		if r.retireIfOnlyProbed(other) {
			<-other.closed
			return r.connect(life, u, opts)
		}
		err := r.connect(life, u, opts)
		if err == nil && eraOf(u.conn) != eraOf(other.conn) || err != nil && !r.startsProcesses() {
			return err
		}
		if err == nil {
			u.conn.Close()
		}
	}
	r.upstreams.mu.Lock()
	defer r.upstreams.mu.Unlock()
	u.conn, u.modern, other.onlyProbed = other.conn, other.modern, false
	return nil
}

func (r *relay) retireIfOnlyProbed(u *upstream) bool {
	us := &r.upstreams
	us.mu.Lock()
	defer us.mu.Unlock()
	retires := u.onlyProbed && us.byEra[modernEra] == u && r.startsProcesses()
	if retires {
		us.retire(u)
	}
	return retires
}

func (r *relay) sharedOptions(u *upstream, hosts era, adjust func(*mcpconn.Options)) mcpconn.Options {
	opts := r.Conn
	opts.Shared, opts.PreferLegacy = !r.oneHost, hosts == legacyEra
	// Its callers are not known yet, so it offers all; each question is then
	// checked against the caller that it is for.
	opts.Capabilities = rawjson.Value(`{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}`)
	opts.Handler = mcpconn.Handler{Answer: r.answerUntied}
	// A caller of the proxy cannot start the server again, as a stdio host or a session's owner can.
	opts.RestartWhenNeeded = !r.oneHost && r.Sharing != ShareAll
	if r.oneHost && r.startsProcesses() {
		opts.Takeover = u.takeover
	}
	if adjust != nil {
		adjust(&opts)
	}
	return opts
}

// current returns the connection for hosts of an era, if one has been begun.
func (r *relay) current(hosts era) *upstream {
	r.upstreams.mu.Lock()
	defer r.upstreams.mu.Unlock()
	return r.upstreams.byEra[hosts]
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

// check asks the server for a sign of life. Any answer is one, and so is a
// session's child that is running, which is not disturbed with a ping.
func (r *relay) check(ctx context.Context) error {
	for {
		u, private := r.toCheck()
		_, err := u.await(ctx)
		if err == nil && (!private || u.conn.Err() != nil) {
			err = u.conn.Ping(ctx)
		}
		// A connection that is being closed says nothing of the server.
		if !errors.Is(err, mcpconn.ErrClosed) || r.life.Err() != nil {
			return err
		}
		if _, err := wait.On(ctx, u.closed); err != nil {
			return err
		}
		r.forgetPrivate(u)
	}
}

// toCheck starts a process only if there is none.
func (r *relay) toCheck() (u *upstream, private bool) {
	us := &r.upstreams
	us.mu.Lock()
	defer us.mu.Unlock()
	if modern := us.byEra[modernEra]; r.startsProcesses() && (modern == nil || modern.isStale()) {
		if legacy := us.byEra[legacyEra]; legacy != nil && !legacy.isStale() {
			return legacy, false
		}
		for u = range us.private {
			if u.isOpen() && u.conn.Err() == nil {
				break
			}
		}
	}
	if u != nil {
		return u, true
	}
	return r.sharedLocked(modernEra, nil), false
}

func keepAlive(life context.Context, conn *mcpconn.Conn, interval time.Duration) {
	for wait.For(life, interval) == nil {
		ctx, cancel := context.WithTimeout(life, interval)
		_ = conn.Ping(ctx) // the connection reports its own losses
		cancel()
	}
}
