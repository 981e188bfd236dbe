// Package fair divides a limit among callers, so that none can use it all up.
package fair

import "sync"

// Share returns the most of limit that one caller may hold, given that the other callers hold others in total. The share is
// three quarters of the remainder, so something is left for the next caller however many are greedy.
func Share(limit, others int) int {
	left := limit - others
	return left - max(left/4, 1)
}

// Shares counts how much of one limit each caller holds. An empty name means that there is only one caller, which may use the
// whole limit. Shares is safe for concurrent use, and its zero value is ready to use.
type Shares struct {
	mu    sync.Mutex
	total int
	held  map[string]int
}

// Take reserves n more for a caller. It reports false if that would exceed the limit or the caller's share. A caller that holds
// nothing yet is bound only by the limit.
func (s *Shares) Take(name string, n, limit int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.held[name]
	if s.total+n > limit || name != "" && held > 0 && held+n > Share(limit, s.total-held) {
		return false
	}
	s.add(name, n)
	return true
}

// Add counts n for a caller without checking the limit, for usage that cannot be refused. A negative n releases that much.
func (s *Shares) Add(name string, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(name, n)
}

func (s *Shares) add(name string, n int) {
	if s.held == nil {
		s.held = map[string]int{}
	}
	s.total += n
	if s.held[name] += n; s.held[name] == 0 {
		delete(s.held, name)
	}
}
