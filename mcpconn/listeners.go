package mcpconn

import (
	"maps"
	"slices"
	"sync"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

// listeners fans out a legacy session's change notifications to several listeners. It is safe for concurrent use.
type listeners struct {
	// subscribing guards subscribers. It is held during subscribe and unsubscribe requests, to keep them in order.
	subscribing wait.Lock
	subscribers map[string]int

	mu  sync.Mutex
	all map[*legacyListener]bool
}

func newListeners() listeners {
	return listeners{subscribing: wait.NewLock(), subscribers: map[string]int{}, all: map[*legacyListener]bool{}}
}

func (ls *listeners) add(l *legacyListener) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.all[l] = true
}

func (ls *listeners) remove(l *legacyListener) {
	ls.mu.Lock()
	delete(ls.all, l)
	ls.mu.Unlock()
	l.changes.Replace(nil)
}

// broadcast sends a change notification to the listeners that want it. It reports whether m is such a notification, even if none wants it.
func (ls *listeners) broadcast(m *jsonrpc.Message) bool {
	if m.Method != mcp.ResourceUpdated && !mcp.AllLists().Accepts(m) {
		return false
	}
	ls.mu.Lock()
	all := slices.Collect(maps.Keys(ls.all))
	ls.mu.Unlock()
	for _, l := range all {
		if l.Filter.Accepts(m) {
			l.changes.Send(m)
		}
	}
	return true
}

// A legacyListener calls Changed only between Ready and the end of Listen. Earlier notifications are
// buffered in held. Only receive touches held, and the changes outlet serializes the calls to receive.
type legacyListener struct {
	Listener
	changes wait.Outlet[*jsonrpc.Message]
	held    []*jsonrpc.Message
	isReady bool
}

func newLegacyListener(listener Listener) *legacyListener {
	l := &legacyListener{Listener: listener}
	l.changes = wait.NewOutlet(l.receive)
	return l
}

// becomeReady signals readiness by sending nil through changes, so that Ready never runs concurrently with Changed.
func (l *legacyListener) becomeReady() { l.changes.Send(nil) }

func (l *legacyListener) receive(m *jsonrpc.Message) {
	const maxHeld = 1024
	switch {
	case m == nil:
		l.Ready(l.Filter)
		for _, change := range l.held {
			l.Changed(change)
		}
		l.held, l.isReady = nil, true
	case l.isReady:
		l.Changed(m)
	case len(l.held) < maxHeld:
		l.held = append(l.held, m)
	}
}
