package background

import (
	"slices"
	"sync"
	"time"

	"mcpq/internal/system/child"
)

// A Lease decides whether a session should keep running. An expired lease never becomes valid again, and Join is atomic with
// the check for expiry, so a command that has joined never gets a session that is about to end. A Lease is safe for concurrent
// use.
type Lease struct {
	idleFor func() time.Duration

	mu   sync.Mutex
	idle time.Duration
	// owners are the IDs of the processes given with --while-pid. The lease ends when all have exited, unless ownerless is set
	// because some command gave no owner.
	owners          []int
	ownerless, over bool
	joined          time.Time
}

// NewLease returns a lease that lasts while the process owner runs. An owner of 0 ties it to no process. If idle is not 0, the
// lease also ends once idleFor exceeds idle.
func NewLease(owner int, idle time.Duration, idleFor func() time.Duration) *Lease {
	l := &Lease{idle: idle, idleFor: idleFor}
	l.add(owner)
	return l
}

// Join adds an owner. An owner of 0 makes the lease independent of all owners from then on. Join also raises the idle time to
// idle, if that is longer. It reports false if the lease is over.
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
