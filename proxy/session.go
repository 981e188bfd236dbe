package proxy

import (
	"container/list"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/relay/bridge"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/ledger"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
)

var errSessionEnded = errors.New("the session has ended")

// A mcpSession is a legacy host on the HTTP face. It is safe for concurrent use.
type mcpSession struct {
	// place is the session among its caller's. The lock of the table guards it.
	place *list.Element
	*bridge.Host
	// id is random, and names the session to its host.
	id string
	// caller is the name of the only caller who may use it.
	caller string
	life   context.Context
	end    context.CancelCauseFunc
	// box holds what belongs to no request.
	box     *outbox
	events  *eventLog
	created time.Time
	// placed is set once the session holds one of the table's places.
	placed atomic.Bool
	// oldSSE marks a session of the 2024 transport, whose one stream takes every answer.
	oldSSE atomic.Bool

	// changed tells of every change to what usage guards.
	changed wait.Signal
	usage   sync.Mutex
	// busy counts the posts whose work is under way, and attended those whose client still waits for the answer.
	busy, attended int
	lastAttended   time.Time
	lastUsed       time.Time
	posts          map[*posted]bool
	streams        int
	endStream      context.CancelFunc
}

// A posted is a request in flight, and where its stream is.
type posted struct{ box *outbox }

// deliver prefers the session's own stream. But a client need not open one, and
// a server that waits for its answer would then wait for ever.
func (sess *mcpSession) deliver(m *jsonrpc.Message) {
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

// keepForStream takes what belongs to a request whose client reads no events there. A question waits for the session's own stream.
func (sess *mcpSession) keepForStream(m *jsonrpc.Message) {
	sess.usage.Lock()
	defer sess.usage.Unlock()
	if m.IsRequest() || sess.streams > 0 {
		sess.box.push(m)
	}
}

// use marks the session busy until the function that it returns is called.
func (sess *mcpSession) use() (done func()) {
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
func (sess *mcpSession) attach(box *outbox, limit int) (detach func(), err error) {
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
func (sess *mcpSession) takeStream(ctx context.Context) (context.Context, func()) {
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

// attend marks the client as present until the function that it returns is called.
func (sess *mcpSession) attend() (done func()) {
	change := func(by int) {
		sess.usage.Lock()
		defer sess.usage.Unlock()
		sess.attended, sess.lastAttended = sess.attended+by, time.Now()
	}
	change(+1)
	return func() { change(-1) }
}

// isAbandoned reports a client that hung up on a call, and has not been back for a long time.
func (sess *mcpSession) isAbandoned() bool {
	sess.usage.Lock()
	defer sess.usage.Unlock()
	return !sess.lastAttended.IsZero() && time.Since(sess.lastAttended) > ledger.QuestionTime
}

// An activity is the state of a session at one moment.
type activity struct {
	// idle is how long it has had no running work, and zero if it has some.
	idle time.Duration
	// isPresent is set if the client waits for an answer or listens.
	isListening, isPresent bool
	hasTasks               bool
}

// activity goes by the session's share of the ledger. A call that waits for its client to answer is not running. It keeps
// the session only while the client is there, and for as long as a person may take.
func (sess *mcpSession) activity(loads map[caller.Owner]ledger.Load) activity {
	load := loads[caller.Owner{Caller: sess.caller, Client: sess.id}]
	sess.usage.Lock()
	defer sess.usage.Unlock()
	a := activity{isListening: sess.streams > 0, isPresent: sess.streams+sess.attended > 0, hasTasks: load.Tasks+load.Waiting > 0}
	switch since := max(time.Since(sess.lastUsed), 1); {
	case sess.busy > load.Questions || a.hasTasks:
		sess.lastUsed = time.Now()
	case sess.busy == 0 || !a.isPresent || since > ledger.QuestionTime:
		a.idle = since
	}
	return a
}

// awaitQuiet returns once no request is in flight, or ctx has ended.
func (sess *mcpSession) awaitQuiet(ctx context.Context) {
	_ = sess.changed.Until(ctx, func() bool { // Its callers go on in either case.
		sess.usage.Lock()
		defer sess.usage.Unlock()
		return sess.busy == 0
	})
}

// discardWhenUnread frees the outbox of a session that has ended, once its stream has had its last words.
func (sess *mcpSession) discardWhenUnread() {
	_ = sess.changed.Until(context.Background(), func() bool { // That context never ends.
		sess.usage.Lock()
		defer sess.usage.Unlock()
		return sess.streams == 0
	})
	sess.box.discard()
	sess.events.discard()
}

// stream sends what belongs to no request, until the session ends or another stream takes over.
func (sess *mcpSession) stream(ctx context.Context, out *reply) {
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
