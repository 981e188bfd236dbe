package batch

import (
	"context"
	"time"

	"mcpq/internal/base/wait"
)

// A pacer keeps a minimum interval between calls. Idle time earns no credit, so a pause is not followed by a burst. It is
// safe for concurrent use.
type pacer struct {
	interval time.Duration
	turn     wait.Lock
	next     time.Time
}

func (p *pacer) await(ctx context.Context) error {
	if p.interval == 0 {
		return nil
	}
	if err := p.turn.Acquire(ctx); err != nil {
		return err
	}
	defer p.turn.Release()
	due := time.Now()
	if due.Before(p.next) {
		due = p.next
	}
	p.next = due.Add(p.interval)
	return wait.For(ctx, time.Until(due))
}
