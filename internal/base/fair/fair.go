// Package fair divides a limit among callers, so that none can use it all up.
package fair

import "sync"

// Share returns the most that one caller may hold of a limit, while the others hold so much: three
// quarters of what they leave. However many callers are greedy, there is then something left for the next.
func Share(limit, others int) int {
	left := limit - others
	return left - max(left/4, 1)
}

// Shares counts what each caller holds of one limit. The caller with no name is
// the only one that there is, and may hold it all. Shares is safe for concurrent use, and its zero value is ready.
type Shares struct {
	mu    sync.Mutex
	total int
	held  map[string]int
}

// Take gives a caller n more, unless that is over the limit or over its share. One that holds nothing may have whatever fits.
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

// Add counts what cannot be refused. With a negative n, it gives that much back.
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
