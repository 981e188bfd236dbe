package wait

import (
	"context"
	"sync/atomic"
)

// A Count counts the work in progress. Unlike a sync.WaitGroup, it lets work begin while other goroutines wait, and a wait can
// be cancelled. It is safe for concurrent use, and its zero value is ready to use.
type Count struct {
	n       atomic.Int64
	emptied Signal
}

// Begin counts one piece of work, until End.
func (c *Count) Begin() { c.n.Add(1) }

// End undoes Begin.
func (c *Count) End() {
	if c.n.Add(-1) == 0 {
		c.emptied.Broadcast()
	}
}

// IsZero reports whether no work is in progress.
func (c *Count) IsZero() bool { return c.n.Load() == 0 }

// AwaitZero blocks until no work is in progress. If ctx ends first, it returns the cause of ctx.
func (c *Count) AwaitZero(ctx context.Context) error { return c.emptied.Until(ctx, c.IsZero) }
