package script

import (
	"context"
	"sync"

	"mcpq/internal/base/fair"
	"mcpq/internal/base/wait"
)

// slots is a semaphore whose size can change, as it does when a manifest is edited. No
// caller takes more than its share. It is safe for concurrent use, and its zero value is ready.
type slots struct {
	taken fair.Shares
	freed wait.Signal

	mu     sync.Mutex
	queues map[string]*queue
}

// A queue holds one caller's waiting commands. Only the first in line holds turn and waits for a slot, so a
// freed slot wakes one command per caller.
type queue struct {
	turn   wait.Lock
	length int
}

func (s *slots) acquire(ctx context.Context, caller string, size int) error {
	q := s.join(caller)
	defer s.leave(caller, q)
	if err := q.turn.Acquire(ctx); err != nil {
		return err
	}
	defer q.turn.Release()
	return s.freed.Until(ctx, func() bool { return s.taken.Take(caller, 1, size) })
}

func (s *slots) release(caller string) {
	s.taken.Add(caller, -1)
	s.freed.Broadcast()
}

func (s *slots) join(caller string) *queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queues == nil {
		s.queues = map[string]*queue{}
	}
	if s.queues[caller] == nil {
		s.queues[caller] = &queue{turn: wait.NewLock()}
	}
	s.queues[caller].length++
	return s.queues[caller]
}

func (s *slots) leave(caller string, q *queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q.length--; q.length == 0 {
		delete(s.queues, caller)
	}
}
