package mcpconn

import (
	"maps"
	"slices"
	"sync"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

// listeners shares a legacy session's one stream of changes among many. It is safe for concurrent use.
type listeners struct {
	// subscribing guards subscribers, and is held while the server is told, to keep those requests in order.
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

// broadcast reports whether m is a change, wanted by anybody or not.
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

// A legacyListener calls Changed only between Ready and the end of Listen. What
// comes before Ready is held, and held is touched only from within changes.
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

// becomeReady goes through changes, as a nil message, so that it cannot overlap with one.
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
