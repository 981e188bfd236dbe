package ledger

import (
	"context"
	"time"

	"mcpq/internal/relay/caller"
)

// This file counts the running work. A relay learns that a task has ended only when the client asks about it, so
// each count also starts a poll of the tasks that have had no recent status.

// ByOwner returns the work of each client that has any.
func (l *Ledger) ByOwner() map[caller.Owner]Load {
	loads := map[caller.Owner]Load{}
	l.count(func(owner caller.Owner, add func(*Load)) {
		load := loads[owner]
		add(&load)
		loads[owner] = load
	})
	return loads
}

// Total returns the work of all clients.
func (l *Ledger) Total() (total Load) {
	l.count(func(_ caller.Owner, add func(*Load)) { add(&total) })
	return total
}

func (l *Ledger) count(tally func(caller.Owner, func(*Load))) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.calls {
		if c.isStream {
			tally(c.origin.Owner(), func(load *Load) { load.Streams++ })
		} else {
			tally(c.origin.Owner(), func(load *Load) { load.Calls++ })
		}
	}
	for q := range l.questions {
		tally(q.owner, func(load *Load) { load.Questions++ })
	}
	l.forgetOldRounds()
	for _, r := range l.rounds {
		tally(r.owner, func(load *Load) { load.Waiting++ })
	}
	for _, t := range l.tasks {
		tally(t.origin.Owner(), t.addTo)
		l.review(t)
	}
}

// IdleFor returns how long the server has been idle, with no running call or task and no waiting question.
func (l *Ledger) IdleFor() time.Duration {
	load := l.Total()
	l.mu.Lock()
	defer l.mu.Unlock()
	if load.Calls+load.Tasks+load.Waiting > 0 {
		l.lastEnded = time.Now()
		return 0
	}
	return time.Since(l.lastEnded)
}

// AwaitEmpty waits until there is no work and no result that a client may still fetch. If ctx ends first, it returns the cause.
func (l *Ledger) AwaitEmpty(ctx context.Context) error {
	for {
		looking, cancel := context.WithTimeout(ctx, shortestPoll) // Recheck periodically: polls fall due and questions expire without a signal.
		err := l.changed.Until(looking, func() bool { return l.Total() == Load{} })
		if cancel(); err == nil || ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// WasUsed reports whether there has been a request that may have given the server some state.
func (l *Ledger) WasUsed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.wasUsed
}
