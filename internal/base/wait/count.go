package wait

import (
	"context"
	"sync/atomic"
)

// A Count is how much work is under way. Unlike with a sync.WaitGroup, work may
// begin while others wait, and a wait can be given up. The zero Count is ready
// for use, by many goroutines at once.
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

// IsZero reports that no work is under way.
func (c *Count) IsZero() bool { return c.n.Load() == 0 }

// AwaitZero returns once no work is under way, or returns why ctx ended first.
func (c *Count) AwaitZero(ctx context.Context) error { return c.emptied.Until(ctx, c.IsZero) }
