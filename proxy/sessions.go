package proxy

import (
	"container/list"
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"mcpq/internal/relay"
	"mcpq/internal/relay/bridge"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/ledger"

	"mcpq/internal/base/setting"
	"mcpq/internal/base/wait"
)

// startQueueTime is how long a new session waits for its turn to start.
const startQueueTime = 10 * time.Second

// mcpSessions is the table of sessions. It is safe for concurrent use.
type mcpSessions struct {
	bridge   *bridge.Bridge
	limits   Limits
	log      *slog.Logger
	names    setting.Namer
	budget   *budget
	starting chan struct{}
	// places is a semaphore. A session holds its slot until its server process has exited, which may be seconds after the session ends.
	places chan struct{}

	mu  sync.Mutex
	all map[string]*mcpSession
	// byCaller lists each caller's sessions, least recently used first.
	byCaller map[string]*list.List
}

func (t *mcpSessions) open(who caller.Caller) (*mcpSession, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if who.Access != nil && who.Access.MaxSessions > 0 && !t.keepBelow(who.Name, who.Access.MaxSessions) {
		return nil, refusef(http.StatusTooManyRequests, "this caller's %d sessions are all busy, and it may have no more", who.Access.MaxSessions)
	}
	if who.IsKnown() && !t.keepToShare(who.Name) {
		return nil, refusef(http.StatusTooManyRequests, t.names.In("this caller has used up its share of the %d sessions, and none of them is idle; see {Sessions}"), t.limits.Sessions)
	}
	if len(t.all) >= t.limits.Sessions && !t.evict(who.Name) {
		return nil, refusef(http.StatusServiceUnavailable, t.names.In("all %d sessions are busy, or belong to other callers who are within their share; see {Sessions}"), len(t.all))
	}
	sess := &mcpSession{id: rand.Text(), caller: who.Name, box: newOutbox(t.budget), events: newEventLog(t.budget), created: time.Now(), lastUsed: time.Now(), posts: map[*posted]bool{}}
	sess.life, sess.end = context.WithCancelCause(context.Background())
	sess.Host = t.bridge.NewHost(sess.life, caller.From(who, sess.id), sess.deliver)
	context.AfterFunc(sess.life, sess.discardWhenUnread)
	context.AfterFunc(sess.life, t.bridge.Follow(who, sess.deliver, func(cause error) {
		sess.end(cause)
		t.close(sess, "locked out")
	}))
	if t.byCaller[who.Name] == nil {
		t.byCaller[who.Name] = list.New()
	}
	t.all[sess.id], sess.place = sess, t.byCaller[who.Name].PushBack(sess)
	t.log.Debug("session opened", "sessions", len(t.all))
	return sess, nil
}

func (t *mcpSessions) awaitTurn(ctx context.Context, sess *mcpSession) (started func(), err error) {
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

// find returns the session with the given id. It answers 404 for another caller's session, as if that did not exist.
// It also answers 404 if the session's server is permanently gone, which makes the client start a new session.
func (t *mcpSessions) find(id string, who caller.Caller) (*mcpSession, error) {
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
	t.byCaller[sess.caller].MoveToBack(sess.place)
	return sess, nil
}

func (t *mcpSessions) close(sess *mcpSession, reason string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remove(sess, reason)
}

func (t *mcpSessions) remove(sess *mcpSession, reason string) {
	if t.all[sess.id] == sess {
		delete(t.all, sess.id)
		if t.byCaller[sess.caller].Remove(sess.place); t.heldBy(sess.caller) == 0 {
			delete(t.byCaller, sess.caller)
		}
		sess.end(errSessionEnded)
		t.log.Debug("session closed", "reason", reason, "sessions", len(t.all))
	}
}

func (t *mcpSessions) closeAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, sess := range t.all {
		sess.end(relay.ErrShuttingDown)
	}
}

func (t *mcpSessions) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.all)
}

func (t *mcpSessions) sweep(ctx context.Context) {
	const interval = 250 * time.Millisecond
	for wait.For(ctx, interval) == nil {
		if t.count() > 0 {
			t.endUnwanted(t.bridge.Ledger.ByOwner())
		}
	}
}

func (t *mcpSessions) endUnwanted(loads map[caller.Owner]ledger.Load) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, sess := range t.all {
		sess.events.expire()
		switch a, isOld := sess.activity(loads), t.limits.Lifetime > 0 && time.Since(sess.created) > t.limits.Lifetime; {
		case t.limits.Idle > 0 && a.idle > t.limits.Idle && !a.isListening:
			t.remove(sess, "idle")
		case isOld && a.idle > 0:
			t.remove(sess, "too old")
		case isOld && !a.isPresent && !a.hasTasks && sess.isAbandoned():
			t.remove(sess, "too old, and its client has gone")
		}
	}
}
