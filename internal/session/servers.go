package session

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/relay/ledger"
	"mcpq/internal/target"
	"mcpq/mcpconn"
	"mcpq/proxy"
)

// This file has the real servers of a session. Each member of a group is started when a client first needs it.

const (
	// unusedTime is how long a member stays running if it has only been listed and never called.
	unusedTime = 30 * time.Second
	// retiredTime is how long a server stays available after it has left the plan, for clients that have just received the old plan.
	retiredTime = 2 * time.Second
)

// servers is the set of a session's real servers. It is safe for concurrent use.
type servers struct {
	// open creates the proxy for a server, and starts the server only if it is a kept server. Call closeRest after closing the
	// proxy. The proxy calls lost if the server is gone permanently.
	open    func(key string, leaf target.Leaf, keep *time.Duration, lost func()) (_ *proxy.Server, closeRest func(), _ error)
	listKey func(target.Leaf) string
	closing sync.WaitGroup

	mu sync.Mutex
	// byKey holds every server that clients may request. byPath holds the servers of the current plan, keyed by their path of member names.
	byKey, byPath map[string]*server
	// plan is the plan that was last passed to offer, and wanted maps each of its leaves to a server.
	plan     *target.Plan
	wanted   map[*target.Plan]*server
	lastUsed time.Time
	isClosed bool
}

// A server is one real server of the session. Its fields from key to location never change, and servers.mu guards the rest.
type server struct {
	key      string
	leaf     target.Leaf
	keep     *time.Duration
	identity string

	listKey string
	// run is nil until the server is needed, and again after it has been stopped. previous is the server that this one
	// replaces, which may have to stop before this one starts.
	run      *wait.Attempt[*running]
	previous *server
	gone     chan struct{}
	lastUsed time.Time
}

type running struct {
	*proxy.Server
	handler   http.Handler
	closeRest func()
}

func (s *server) running() (*running, bool) {
	if s.run == nil {
		return nil, false
	}
	return s.run.Value()
}

// load returns the work that the server has in progress.
func (s *server) load() ledger.Load {
	if r, isRunning := s.running(); isRunning {
		return r.Load()
	}
	return ledger.Load{}
}

// offer makes a plan's servers available, and returns the plan to send to clients. If a member's entry has changed, the member
// keeps its old server while that server has tasks, unread task results or pending questions, which clients could not reach
// otherwise.
func (ss *servers) offer(plan *target.Plan) *target.Plan {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if ss.lastUsed = time.Now(); ss.byKey == nil {
		ss.byKey = map[string]*server{}
	}
	if plan != ss.plan {
		ss.plan, ss.wanted = plan, map[*target.Plan]*server{}
	}
	before := ss.byPath
	ss.byPath = map[string]*server{}
	return plan.ForClients(func(path []string, leaf *target.Plan) *target.Held {
		at := fmt.Sprintf("%q", path)
		s := ss.serverFor(leaf, path == nil)
		if old := before[at]; old != nil && old != s {
			if load := old.load(); load.Tasks+load.Waiting+load.Unread > 0 {
				s = old
			} else {
				s.previous = old
			}
		}
		ss.byPath[at], ss.byKey[s.key] = s, s
		r, isRunning := s.running()
		return &target.Held{Key: s.key, ListKey: s.listKey, IdentityWithoutCredentials: s.identity, RunState: target.RunState{IsRunning: isRunning, WasUsed: isRunning && r.WasUsed()}}
	})
}

func (ss *servers) serverFor(leaf *target.Plan, isRoot bool) *server {
	if s := ss.wanted[leaf]; s != nil {
		return s
	}
	key := target.RootKey
	if !isRoot {
		key = leaf.Key()
	}
	s := cmp.Or(ss.byKey[key], &server{key: key, leaf: leaf.Leaf, keep: leaf.Keep, identity: leaf.Leaf.IdentityWithoutCredentials()})
	if ss.wanted[leaf] = s; !isRoot { // A login produces a new plan, so this refreshes the key.
		s.listKey = ss.listKey(leaf.Leaf)
	}
	return s
}

// use returns the proxy of a server, and opens it if need be.
func (ss *servers) use(key string) (*running, error) {
	ss.mu.Lock()
	s := ss.byKey[key]
	if s == nil || ss.isClosed {
		ss.mu.Unlock()
		return nil, fault.Connection.Errorf("the session no longer has this server; try again, and if the session was started anew, restart any bridge in front of it")
	}
	if s.lastUsed = time.Now(); s.run == nil || s.run.FailedLongerAgoThan(0) {
		ss.start(s)
	}
	run := s.run
	ss.mu.Unlock()
	return run.Wait(context.Background())
}

// start opens a server in the background. It first waits for the server's previous run and for the server that it replaces to
// exit, since they may hold a lock or a port. It does not wait for a replaced server that is still running a call. The caller
// holds mu.
func (ss *servers) start(s *server) {
	ending := []chan struct{}{s.gone}
	if old := s.previous; old != nil && old.load().Calls == 0 && !ss.isInPlan(old) {
		ss.stop(old)
		ending = append(ending, old.gone)
	}
	run := wait.NewAttempt[*running]()
	s.run, s.previous = run, nil
	go func() {
		for _, gone := range ending {
			if gone != nil {
				<-gone
			}
		}
		opened, closeRest, err := ss.open(s.key, s.leaf, s.keep, func() { ss.stopRun(s, run) })
		if err != nil {
			run.Finish(nil, err)
			return
		}
		run.Finish(&running{opened, opened.Handler(), closeRest}, nil)
	}()
}

func (ss *servers) connect(ctx context.Context, key string) (mcpconn.ServerDetails, error) {
	r, err := ss.use(key)
	if err != nil {
		return mcpconn.ServerDetails{}, err
	}
	return r.Connect(ctx)
}

func (ss *servers) stopRun(s *server, run *wait.Attempt[*running]) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if s.run == run {
		ss.stop(s)
	}
}

// stop begins to stop a server, and does not wait for it to exit. The caller holds mu.
func (ss *servers) stop(s *server) {
	run, gone := s.run, make(chan struct{})
	if run == nil {
		return
	}
	s.run, s.gone = nil, gone
	ss.closing.Go(func() {
		defer close(gone)
		if r, err := run.Wait(context.Background()); err == nil {
			r.Close()
			r.closeRest()
		}
	})
}

func (ss *servers) isInPlan(s *server) bool {
	return slices.Contains(slices.Collect(maps.Values(ss.byPath)), s)
}

// closeUnwanted stops idle members that have left the plan or have never been called.
func (ss *servers) closeUnwanted() {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	inPlan := make(map[*server]bool, len(ss.byPath))
	for _, s := range ss.byPath {
		inPlan[s] = true
	}
	for key, s := range ss.byKey {
		r, isRunning := s.running()
		switch idle := s.idleFor(); {
		case !inPlan[s] && idle > retiredTime:
			ss.stop(s)
			delete(ss.byKey, key)
		case isRunning && key != target.RootKey && idle > unusedTime && !r.WasUsed():
			ss.stop(s)
		}
	}
}

func (s *server) idleFor() time.Duration {
	if r, isRunning := s.running(); isRunning {
		return min(r.IdleFor(), time.Since(s.lastUsed))
	}
	if s.run != nil && !wait.IsClosed(s.run.Done()) {
		return 0
	}
	return time.Since(s.lastUsed)
}

// idleFor returns how long the session has been idle, with no client using it and no work on any of its servers.
func (ss *servers) idleFor() time.Duration {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	idle := time.Since(ss.lastUsed)
	for _, s := range ss.byKey {
		idle = min(idle, s.idleFor())
	}
	return idle
}

// drain lets the requests in flight finish.
func (ss *servers) drain() {
	var all sync.WaitGroup
	defer all.Wait()
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.byKey {
		if r, isRunning := s.running(); isRunning {
			all.Go(r.Drain)
		}
	}
}

// stopAll stops the running servers and waits for them to exit. Each starts again when it is next needed.
func (ss *servers) stopAll() {
	var ending []chan struct{}
	ss.mu.Lock()
	for _, s := range ss.byKey {
		if ss.stop(s); s.gone != nil {
			ending = append(ending, s.gone)
		}
	}
	ss.mu.Unlock()
	for _, gone := range ending {
		<-gone
	}
}

// close stops all servers concurrently, and waits for their processes to exit.
func (ss *servers) close() {
	ss.mu.Lock()
	ss.isClosed = true
	ss.mu.Unlock()
	ss.stopAll()
	ss.closing.Wait()
}
