package background

import (
	"slices"
	"sync"
	"time"

	"mcpq/internal/system/child"
)

// A Lease says whether a session is still wanted. Once it is over it stays so,
// and joining and ending exclude each other: whoever has joined has a session
// that will last. It is safe for concurrent use.
type Lease struct {
	idleFor func() time.Duration

	mu   sync.Mutex
	idle time.Duration
	// owners are the processes that the session lasts for, unless one start named none.
	owners          []int
	ownerless, over bool
	joined          time.Time
}

// NewLease returns a lease for owner, which may be 0 for no process. It also
// ends once idleFor has reached idle, unless that is 0.
func NewLease(owner int, idle time.Duration, idleFor func() time.Duration) *Lease {
	l := &Lease{idle: idle, idleFor: idleFor}
	l.add(owner)
	return l
}

// Join adds an owner, or with 0 unties the session from all. If idle is longer than
// the lease's, it takes its place. Join reports false if the lease is over.
func (l *Lease) Join(owner int, idle time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.check(); !l.over {
		l.add(owner)
		l.idle = max(l.idle, idle)
	}
	return !l.over
}

func (l *Lease) add(owner int) {
	if l.joined = time.Now(); owner == 0 {
		l.ownerless = true
	} else if !slices.Contains(l.owners, owner) {
		l.owners = append(l.owners, owner)
	}
}

// IsOver reports whether the session should end.
func (l *Lease) IsOver() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.check()
	return l.over
}

func (l *Lease) check() {
	l.owners = slices.DeleteFunc(l.owners, func(pid int) bool { return !child.Alive(pid) })
	l.over = l.over || !l.ownerless && len(l.owners) == 0 || l.idle > 0 && min(l.idleFor(), time.Since(l.joined)) > l.idle
}
