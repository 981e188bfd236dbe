// Package throttle is a rate limiter with a separate allowance for each key.
package throttle

import (
	"maps"
	"sync"
	"time"

	"mcpq/internal/base/units"
)

// maxKeys limits how many keys are tracked. Any further keys share one allowance.
const maxKeys = 1 << 16

// A Throttle is a token bucket for each key. A key may use rate.Count tokens in a burst, and regains one every rate.Each. A
// Throttle is safe for concurrent use, and its zero value is ready to use.
type Throttle struct {
	mu sync.Mutex
	// rested holds, for each key, the time at which its bucket is full again.
	rested map[string]time.Time
	pruned time.Time
}

// Take takes n tokens from a key's bucket and returns 0. If there are too few, it takes none and returns how long to wait.
func (t *Throttle) Take(key string, rate units.Rate, n int) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	key = t.place(key, now)
	whole := time.Duration(rate.Count) * rate.Each
	used := min(max(t.rested[key].Sub(now), 0), whole) + time.Duration(n)*rate.Each // The rate may have been edited.
	if used > whole {
		return used - whole
	}
	t.rested[key] = now.Add(used)
	return 0
}

// Return puts one token back in a key's bucket.
func (t *Throttle) Return(key string, rate units.Rate) {
	t.mu.Lock()
	defer t.mu.Unlock()
	key = t.place(key, time.Now())
	t.rested[key] = t.rested[key].Add(-rate.Each)
}

func (t *Throttle) place(key string, now time.Time) string {
	if t.rested == nil {
		t.rested = map[string]time.Time{}
	}
	if now.Sub(t.pruned) > time.Minute {
		t.pruned = now
		maps.DeleteFunc(t.rested, func(_ string, at time.Time) bool { return at.Before(now) })
	}
	if _, known := t.rested[key]; !known && len(t.rested) >= maxKeys {
		return ""
	}
	return key
}
