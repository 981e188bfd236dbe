package proxy

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/relay"
	"mcpq/internal/relay/bridge"
	"mcpq/internal/relay/caller"

	"mcpq/internal/base/setting"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
)

// startQueueTime is how long a new session waits for its turn to start.
const startQueueTime = 10 * time.Second

var errSessionEnded = errors.New("the session has ended")

// A session is a legacy host on the HTTP face. It is safe for concurrent use.
type session struct {
	*bridge.Host
	// caller is the name of the only caller who may use it.
	caller string
	life   context.Context
	end    context.CancelCauseFunc
	// box holds what belongs to no request.
	box     *outbox
	created time.Time
	// placed is set once the session holds one of the table's places.
	placed atomic.Bool

	// changed tells of every change to what usage guards.
	changed   wait.Signal
	usage     sync.Mutex
	busy      int
	lastUsed  time.Time
	posts     map[*posted]bool
	streams   int
	endStream context.CancelFunc
}

// A posted is a request in flight, and where its stream is.
type posted struct{ box *outbox }

// deliver prefers the session's own stream. But a client need not open one, and
// a server that waits for its answer would then wait for ever.
func (sess *session) deliver(m *jsonrpc.Message) {
	sess.usage.Lock()
	defer sess.usage.Unlock()
	if sess.streams == 0 && m.IsRequest() {
		for request := range sess.posts {
			request.box.push(m)
			return
		}
	}
	sess.box.push(m)
}

// use marks the session busy until the function that it returns is called.
func (sess *session) use() (done func()) {
	change := func(by int) {
		defer sess.changed.Broadcast()
		sess.usage.Lock()
		defer sess.usage.Unlock()
		sess.busy, sess.lastUsed = sess.busy+by, time.Now()
	}
	change(+1)
	return func() { change(-1) }
}

// attach counts a request, whose stream is box, against the session's limit.
func (sess *session) attach(box *outbox, limit int) (detach func(), err error) {
	sess.usage.Lock()
	defer sess.usage.Unlock()
	if len(sess.posts) >= limit {
		return nil, refusef(http.StatusTooManyRequests, "this session has %d requests in flight, which is the limit", limit)
	}
	request := &posted{box}
	sess.posts[request] = true
	if sess.streams == 0 && box != sess.box { // see deliver
		for _, question := range sess.box.takeRequests() {
			box.push(question)
		}
	}
	return func() {
		sess.usage.Lock()
		defer sess.usage.Unlock()
		delete(sess.posts, request)
	}, nil
}

// takeStream ends the stream before it, which may be a connection that died unnoticed.
func (sess *session) takeStream(ctx context.Context) (context.Context, func()) {
	sess.usage.Lock()
	defer sess.usage.Unlock()
	if sess.endStream != nil {
		sess.endStream()
	}
	ctx, cancel := context.WithCancel(ctx)
	sess.streams, sess.endStream = sess.streams+1, cancel
	return ctx, func() {
		defer sess.changed.Broadcast()
		sess.usage.Lock()
		defer sess.usage.Unlock()
		cancel()
		sess.streams, sess.lastUsed = sess.streams-1, time.Now()
	}
}

// idle returns how long the session has had no request, and whether it has a stream open.
func (sess *session) idle() (d time.Duration, listening bool) {
	sess.usage.Lock()
	defer sess.usage.Unlock()
	if sess.busy == 0 {
		d = max(time.Since(sess.lastUsed), 1)
	}
	return d, sess.streams > 0
}

// awaitQuiet returns once no request is in flight, or ctx has ended.
func (sess *session) awaitQuiet(ctx context.Context) {
	_ = sess.changed.Until(ctx, func() bool {
		idle, _ := sess.idle()
		return idle > 0
	})
}

// discardWhenUnread frees the outbox of a session that has ended, once its stream has had its last words.
func (sess *session) discardWhenUnread() {
	_ = sess.changed.Until(context.Background(), func() bool { // That context never ends.
		_, listening := sess.idle()
		return !listening
	})
	sess.box.discard()
}

// sessions is the table of sessions. It is safe for concurrent use.
type sessions struct {
	bridge   *bridge.Bridge
	limits   Limits
	log      *slog.Logger
	names    setting.Namer
	budget   *budget
	starting chan struct{}
	// places are held until a session's child is gone, which may be seconds after the session.
	places chan struct{}

	mu  sync.Mutex
	all map[string]*session
}

func (t *sessions) open(who caller.Caller) (*session, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.all) >= t.limits.Sessions && !t.evict(who.Name) {
		return nil, refusef(http.StatusServiceUnavailable, t.names.In("all %d sessions are busy, or are other callers' share; see {Sessions}"), len(t.all))
	}
	sess := &session{caller: who.Name, box: newOutbox(t.budget), created: time.Now(), lastUsed: time.Now(), posts: map[*posted]bool{}}
	sess.life, sess.end = context.WithCancelCause(caller.With(context.Background(), who))
	sess.Host = t.bridge.NewHost(sess.life, sess.deliver)
	context.AfterFunc(sess.life, sess.discardWhenUnread)
	t.all[sess.ID] = sess
	t.log.Debug("session opened", "sessions", len(t.all))
	return sess, nil
}

// evict ends the longest idle session of whoever holds the most, counting the
// one that the newcomer wants. Nobody loses one to a caller who would then hold more.
func (t *sessions) evict(newcomer string) bool {
	held := map[string]int{newcomer: 1}
	for _, sess := range t.all {
		held[sess.caller]++
	}
	type rank struct {
		held, own int
		idle      time.Duration
	}
	var victim *session
	var highest rank
	for _, sess := range t.all {
		r := rank{held: held[sess.caller]}
		if r.idle, _ = sess.idle(); sess.caller == newcomer {
			r.own = 1
		}
		higher := cmp.Or(cmp.Compare(r.held, highest.held), cmp.Compare(r.own, highest.own), cmp.Compare(r.idle, highest.idle)) > 0
		if higher && r.idle > 0 && r.held >= held[newcomer] {
			victim, highest = sess, r
		}
	}
	if victim != nil {
		t.remove(victim, "made room")
	}
	return victim != nil
}

func (t *sessions) awaitTurn(ctx context.Context, sess *session) (started func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, startQueueTime)
	defer cancel()
	if sess.placed.CompareAndSwap(false, true) {
		if wait.Send(ctx, t.places, struct{}{}) != nil {
			sess.placed.Store(false)
			return nil, refusef(http.StatusServiceUnavailable, "the servers of earlier sessions are still stopping")
		}
		context.AfterFunc(sess.life, func() {
			sess.AwaitClosed()
			<-t.places
		})
	}
	if wait.Send(ctx, t.starting, struct{}{}) != nil {
		return nil, refusef(http.StatusServiceUnavailable, "%d sessions are starting, which is the limit", cap(t.starting))
	}
	return func() { <-t.starting }, nil
}

// find treats another caller's session like one that does not exist. So too
// one whose server is gone for good, which makes the client start afresh.
func (t *sessions) find(id string, who caller.Caller) (*session, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	sess := t.all[id]
	if sess == nil || sess.caller != who.Name {
		return nil, refusef(http.StatusNotFound, "session not found; send initialize again")
	}
	if sess.HasLostItsServer() {
		t.remove(sess, "lost its server")
		return nil, refusef(http.StatusNotFound, "the session's server is gone; send initialize again")
	}
	return sess, nil
}

func (t *sessions) close(sess *session, reason string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remove(sess, reason)
}

func (t *sessions) remove(sess *session, reason string) {
	if t.all[sess.ID] == sess {
		delete(t.all, sess.ID)
		sess.end(errSessionEnded)
		t.log.Debug("session closed", "reason", reason, "sessions", len(t.all))
	}
}

func (t *sessions) closeAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, sess := range t.all {
		sess.end(relay.ErrShuttingDown)
	}
}

func (t *sessions) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.all)
}

func (t *sessions) sweep(ctx context.Context) {
	const interval = 250 * time.Millisecond
	for wait.For(ctx, interval) == nil {
		t.mu.Lock()
		for _, sess := range t.all {
			switch idle, listening := sess.idle(); {
			case t.limits.Idle > 0 && idle > t.limits.Idle && !listening:
				t.remove(sess, "idle")
			case t.limits.Lifetime > 0 && idle > 0 && time.Since(sess.created) > t.limits.Lifetime:
				t.remove(sess, "too old")
			}
		}
		t.mu.Unlock()
	}
}
