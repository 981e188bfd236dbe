package wait

import (
	"context"
	"sync"
)

// A Signal tells any number of goroutines that some state has changed. The zero
// Signal is ready for use, by many goroutines at once.
type Signal struct {
	mu      sync.Mutex
	changed chan struct{} // It is nil while nobody waits.
}

// Broadcast wakes all who wait. Call it after the change.
func (s *Signal) Broadcast() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// Until returns once holds does, or returns why ctx ended first. Holds is
// called at once, and again after each Broadcast, with no lock held.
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
