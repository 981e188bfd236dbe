package bridge

import (
	"context"
	"sync"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
)

// This file applies changes in a caller's access to the sessions, subscriptions and calls that the caller has open.

// followInterval is how often the callers' access is polled, since nothing signals an edit to a file.
const followInterval = 250 * time.Millisecond

// followers is the set of open sessions and subscriptions to notify of changes. Its keys are *follower values.
type followers struct{ sync.Map }

// A follower is one open session or subscription. Only the followCallers goroutine uses its caller field, so it needs no lock.
type follower struct {
	caller caller.Caller
	notify func(*jsonrpc.Message)
	end    func(cause error)
}

// Follow watches a caller's access on behalf of an open session or subscription, until stop is called. When an edit to the caller's
// rule changes a list, notify gets a list_changed notification. If the caller is locked out, end is called once, unless it is nil.
func (b *Bridge) Follow(who caller.Caller, notify func(*jsonrpc.Message), end func(cause error)) (stop func()) {
	f := &follower{who, notify, end}
	if who.Current != nil {
		b.followers.Store(f, nil)
	}
	return func() { b.followers.Delete(f) }
}

func (b *Bridge) followCallers(life context.Context) {
	for wait.For(life, followInterval) == nil {
		b.Ledger.Stop(func(c caller.Caller) error {
			_, err := c.Refreshed()
			return err
		}, relay.Func(b.toShared))
		b.followers.Range(func(f, _ any) bool {
			b.review(f.(*follower))
			return true
		})
	}
}

func (b *Bridge) review(f *follower) {
	switch now, err := f.caller.Refreshed(); {
	case err != nil:
		if b.followers.Delete(f); f.end != nil {
			f.end(err)
		}
	case now.Access != f.caller.Access:
		for _, method := range b.gate.Changes(f.caller, now) {
			f.notify(jsonrpc.NewNotification(method, nil))
		}
		f.caller = now
	}
}
