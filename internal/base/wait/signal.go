package wait

import (
	"context"
	"sync"
)

// A Signal notifies any number of goroutines that some state has changed. It is safe for concurrent use, and its zero value is ready to use.
type Signal struct {
	mu      sync.Mutex
	changed chan struct{} // It is nil while nobody waits.
}

// Broadcast wakes all waiters. Call it after changing the state.
func (s *Signal) Broadcast() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// Until blocks until holds returns true. If ctx ends first, it returns the cause of ctx. It calls holds immediately and again
// after each Broadcast, with no lock held.
func (s *Signal) Until(ctx context.Context, holds func() bool) error {
	if holds() {
		return nil
	}
	for {
		changed := s.next()
		if holds() {
			return nil
		}
		if _, err := On(ctx, changed); err != nil {
			return err
		}
	}
}

func (s *Signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}
