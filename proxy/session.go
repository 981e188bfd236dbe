package proxy

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/relay/bridge"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
)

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
	// oldSSE marks a session of the 2024 transport, whose one stream takes every answer.
	oldSSE atomic.Bool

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
	if sess.streams == 0 && box != sess.box { // Questions that were waiting for a stream take this one, as in deliver.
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
	_ = sess.changed.Until(ctx, func() bool { // Its callers go on in either case.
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

// stream sends what belongs to no request, until the session ends or another stream takes over.
func (sess *session) stream(ctx context.Context, out *reply) {
	defer out.abortIfBroken()
	ctx, release := sess.takeStream(ctx)
	defer release()
	keepAlive := time.NewTicker(keepAliveInterval)
	defer keepAlive.Stop()
	for out.flush(); out.err == nil; out.flush() {
		select {
		case <-sess.box.ready:
			out.drain(sess.box)
		case <-keepAlive.C:
			out.keepAlive()
		case <-sess.life.Done():
			sess.awaitQuiet(ctx) // What was in flight is about to be answered with errors.
			out.drain(sess.box)
			return
		case <-ctx.Done():
			out.drain(sess.box)
			return
		}
	}
}
