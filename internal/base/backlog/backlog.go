// Package backlog limits the memory that a proxy spends on answers that its clients have not read yet. An answer cannot be
// rejected, because its call has already run. So while the limit is reached, the proxy stops reading, and the answer waits in
// its socket or in its command's pipe.
package backlog

import (
	"context"
	"sync/atomic"

	"mcpq/internal/base/wait"
)

// small is how many bytes of an answer may be read regardless of the limit, so that small answers never wait behind large ones.
const small = 64 << 10

// A Backlog counts the bytes of the answers that are arriving, and of those that their clients have yet to read.
// It is safe for concurrent use. A nil one has no limit.
type Backlog struct {
	limit            int64
	unread, arriving atomic.Int64
	// leader is the one Arrival that may exceed the limit, so that at least one answer can always complete.
	leader atomic.Pointer[Arrival]
	eased  wait.Signal
}

// New returns an empty Backlog.
func New(limit int) *Backlog { return &Backlog{limit: int64(limit)} }

// CountUnread counts a complete answer that its client has not read yet. Call it with the negative size once the client has read it.
func (b *Backlog) CountUnread(size int) {
	if b.unread.Add(int64(size)); size < 0 {
		b.eased.Broadcast()
	}
}

// IsFull reports whether the unread answers alone are at the limit.
func (b *Backlog) IsFull() bool { return b != nil && b.unread.Load() >= b.limit }

// AwaitReaders returns once the Backlog is not full, or ctx has ended.
func (b *Backlog) AwaitReaders(ctx context.Context) {
	if b.IsFull() {
		_ = b.eased.Until(ctx, func() bool { return !b.IsFull() }) // The read that follows notices if ctx has ended.
	}
}

// An Arrival counts the bytes of an answer that is still being received. It is safe for concurrent use.
type Arrival struct {
	backlog *Backlog
	size    atomic.Int64
}

// NewArrival returns an empty Arrival. The caller must call Done on it.
func (b *Backlog) NewArrival() *Arrival { return &Arrival{backlog: b} }

// Add counts size more bytes of the answer. It blocks until there is room to read more, or ctx has ended.
func (a *Arrival) Add(ctx context.Context, size int) {
	b := a.backlog
	if b == nil {
		return
	}
	if b.arriving.Add(int64(size)); a.size.Add(int64(size)) <= small {
		return
	}
	_ = b.eased.Until(ctx, func() bool { // The read that follows notices if ctx has ended.
		return b.unread.Load()+b.arriving.Load() <= b.limit || !b.IsFull() && (b.leader.Load() == a || b.leader.CompareAndSwap(nil, a))
	})
}

// Done releases the bytes counted so far. The Arrival can then be reused for the next answer.
func (a *Arrival) Done() {
	if size := a.size.Swap(0); size > 0 {
		a.backlog.arriving.Add(-size)
		a.backlog.leader.CompareAndSwap(a, nil)
		a.backlog.eased.Broadcast()
	}
}

type contextKey struct{}

// With returns a context that carries b. A server that runs in this process uses it to count its answer against the Backlog.
func With(ctx context.Context, b *Backlog) context.Context {
	if b == nil {
		return ctx
	}
	return context.WithValue(ctx, contextKey{}, b)
}

// Of returns the Backlog that With stored in ctx, or nil.
func Of(ctx context.Context) *Backlog {
	b, _ := ctx.Value(contextKey{}).(*Backlog) // Without one, there is no proxy, and so no limit.
	return b
}
