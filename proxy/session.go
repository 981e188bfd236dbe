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

// A mcpSession is the session of one legacy host over HTTP. It is safe for concurrent use.
type mcpSession struct {
	// place is the session's element in mcpSessions.byCaller. It is guarded by mcpSessions.mu.
	place *list.Element
	*bridge.Host
	// id is the random session id that the host is given.
	id string
	// caller is the name of the only caller who may use it.
	caller string
	life   context.Context
	end    context.CancelCauseFunc
	// box queues the messages that belong to no request.
	box     *outbox
	events  *eventLog
	created time.Time
	// placed is set once the session holds a slot in mcpSessions.places.
	placed atomic.Bool
	// oldSSE marks a session of the HTTP+SSE transport, which sends every answer on its one stream.
	oldSSE atomic.Bool

	// changed is signalled when a post ends or starts, or a stream closes. usage guards the fields below it.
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

// A posted is a request in flight, with the outbox of its response stream.
type posted struct{ box *outbox }

// deliver queues a message for the session's GET stream. A client need not open that stream, and the server would then wait
// forever for the answer to a question. So while no GET stream is open, a question goes on the stream of any request in flight.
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

// keepForStream redirects a message to the session's GET stream, for a request whose client accepts
// only JSON. If no GET stream is open, a question is queued and a notification is dropped.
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
	if sess.streams == 0 && box != sess.box { // Move the queued questions to this request's stream, as in deliver.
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

// takeStream registers a new GET stream and ends the previous one, whose connection may have died unnoticed.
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

// isAbandoned reports whether the client last waited for an answer more than ledger.QuestionTime ago.
func (sess *mcpSession) isAbandoned() bool {
	sess.usage.Lock()
	defer sess.usage.Unlock()
	return !sess.lastAttended.IsZero() && time.Since(sess.lastAttended) > ledger.QuestionTime
}

// An activity is the state of a session at one moment.
type activity struct {
	// idle is how long the session has had no running work. It is zero while work is running.
	idle time.Duration
	// isListening is set if a GET stream is open. isPresent is set in that case too, or if the client is waiting for an answer.
	isListening, isPresent bool
	hasTasks               bool
}

// activity computes the session's state from its load in the ledger. A call that is waiting for the client to answer a question
// does not count as running. It keeps the session busy only while the client is connected, and for at most ledger.QuestionTime.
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
	_ = sess.changed.Until(ctx, func() bool { // The callers continue even if ctx has ended.
		sess.usage.Lock()
		defer sess.usage.Unlock()
		return sess.busy == 0
	})
}

// discardWhenUnread frees the outbox and event log of a session that has ended, after its stream has sent the last messages and closed.
func (sess *mcpSession) discardWhenUnread() {
	_ = sess.changed.Until(context.Background(), func() bool { // That context never ends.
		sess.usage.Lock()
		defer sess.usage.Unlock()
		return sess.streams == 0
	})
	sess.box.discard()
	sess.events.discard()
}

// stream sends the messages that belong to no request, until the session ends or another stream replaces this one.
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
			sess.awaitQuiet(ctx) // The requests in flight are about to be answered with errors.
			out.drain(sess.box)
			return
		case <-ctx.Done():
			out.drain(sess.box)
			return
		}
	}
}
