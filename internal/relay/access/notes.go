package access

import (
	"cmp"
	"context"
	"sync"
)

// Notes collects facts for a request's log entry that only the inner layers know, such as the member that served
// it. It is safe for concurrent use, and the methods of a nil *Notes do nothing.
type Notes struct {
	mu           sync.Mutex
	server, tool string
	denied       bool
}

type key struct{}

// WithNotes returns a context that carries new Notes for one request.
func WithNotes(ctx context.Context) (context.Context, *Notes) {
	n := new(Notes)
	return context.WithValue(ctx, key{}, n), n
}

// NotesOf returns the notes on the request that ctx belongs to, or nil.
func NotesOf(ctx context.Context) *Notes {
	n, _ := ctx.Value(key{}).(*Notes) // Nil means that the request is not being logged.
	return n
}

func (n *Notes) change(change func()) {
	if n != nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		change()
	}
}

// Member records which member of a group the request is for. Only the first call counts, so members of nested groups are not recorded.
func (n *Notes) Member(name string) { n.change(func() { n.server = cmp.Or(n.server, name) }) }

// Tool records the real tool behind a wrapper such as call_tool.
func (n *Notes) Tool(name string) { n.change(func() { n.tool = name }) }

// Deny notes that a rule has hidden what the request asks for.
func (n *Notes) Deny() { n.change(func() { n.denied = true }) }

// AddTo copies the notes into an entry. The entry's Outcome must already be set.
func (n *Notes) AddTo(e *Entry) {
	n.change(func() {
		e.Server, e.Name = cmp.Or(n.server, e.Server), cmp.Or(n.tool, e.Name)
		if n.denied && e.Outcome != OK {
			e.Outcome = Denied
		}
	})
}
