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

// This file acts on the edits to callers while they have something open.

// followInterval is how often the callers are looked at, since nothing signals an edit to a file.
const followInterval = 250 * time.Millisecond

// followers has as its keys what is open and is told of changes: sessions and subscriptions.
type followers struct{ sync.Map }

// A follower's caller is touched only by followCallers.
type follower struct {
	caller caller.Caller
	notify func(*jsonrpc.Message)
	end    func(cause error)
}

// Follow watches over something that a caller has open, until stop is called. Notify hears of the lists that an
// edit to the caller's rule has changed. End, which may be nil, is called once if the caller is locked out.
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
