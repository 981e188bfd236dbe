// Package backlog bounds the answers that a proxy holds. An answer cannot be refused, since its call has
// run. So while there is no room, it waits where it is: in its socket, or in its command's pipe.
package backlog

import (
	"context"
	"sync/atomic"

	"mcpq/internal/base/wait"
)

// small is how much of an answer may arrive without waiting for the large ones.
const small = 64 << 10

// A Backlog counts the bytes of the answers that are arriving, and of those that their clients have yet to read.
// It is safe for concurrent use. A nil one has no limit.
type Backlog struct {
	limit            int64
	unread, arriving atomic.Int64
	// leader is the one arrival that may go on past the limit, so that some answer always gets through.
	leader atomic.Pointer[Arrival]
	eased  wait.Signal
}

// New returns an empty Backlog.
func New(limit int) *Backlog { return &Backlog{limit: int64(limit)} }

// CountUnread adds a whole answer. With a negative size, it takes away one that has been read.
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

// An Arrival is an answer that is coming in. It is safe for concurrent use.
type Arrival struct {
	backlog *Backlog
	size    atomic.Int64
}

// NewArrival returns one on which the caller must call Done.
func (b *Backlog) NewArrival() *Arrival { return &Arrival{backlog: b} }

// Add counts some more of the answer, and returns once there is room to go on, or ctx has ended.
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

// Done stops counting what has come. The Arrival can then be used for the next answer.
func (a *Arrival) Done() {
	if size := a.size.Swap(0); size > 0 {
		a.backlog.arriving.Add(-size)
		a.backlog.leader.CompareAndSwap(a, nil)
		a.backlog.eased.Broadcast()
	}
}

type contextKey struct{}

// With returns a context for a request to a server in this process, whose answer is to count against a Backlog.
func With(ctx context.Context, b *Backlog) context.Context {
	if b == nil {
		return ctx
	}
	return context.WithValue(ctx, contextKey{}, b)
}

// Of returns what was given to With, or nil.
func Of(ctx context.Context) *Backlog {
	b, _ := ctx.Value(contextKey{}).(*Backlog) // Without one, there is no proxy, and so no limit.
	return b
}
