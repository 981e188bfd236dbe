package proxy

import (
	"cmp"
	"time"

	"mcpq/internal/base/fair"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/ledger"
)

// This file makes room for a new session. The table's lock is held throughout.

func (t *mcpSessions) heldBy(name string) int {
	if t.byCaller[name] == nil {
		return 0
	}
	return t.byCaller[name].Len()
}

// longestIdle returns the idle session of a caller that was used longest ago, or nil. One that is busy goes to the back.
func (t *mcpSessions) longestIdle(name string, loads map[caller.Owner]ledger.Load) (*mcpSession, time.Duration) {
	for range t.heldBy(name) {
		sess := t.byCaller[name].Front().Value.(*mcpSession)
		if idle := sess.activity(loads).idle; idle > 0 {
			return sess, idle
		}
		t.byCaller[name].MoveToBack(sess.place)
	}
	return nil, 0
}

// keepToShare is keepBelow for a caller's share of the sessions. The others' idle ones do not count, since they can be evicted.
func (t *mcpSessions) keepToShare(name string) bool {
	if held := t.heldBy(name); held < max(fair.Share(t.limits.Sessions, len(t.all)-held), 1) {
		return true
	}
	busy, loads := 0, t.bridge.Ledger.ByOwner()
	for owner := range loads {
		if sess := t.all[owner.Client]; sess != nil && sess.caller != name && sess.activity(loads).idle == 0 {
			busy++
		}
	}
	return t.keepBelow(name, max(fair.Share(t.limits.Sessions, busy), 1))
}

// keepBelow ends a caller's longest idle sessions until it has fewer than limit, and reports whether it has.
func (t *mcpSessions) keepBelow(name string, limit int) bool {
	for t.heldBy(name) >= limit {
		victim, _ := t.longestIdle(name, t.bridge.Ledger.ByOwner())
		if victim == nil {
			return false
		}
		t.remove(victim, "made room")
	}
	return true
}

// evict ends the longest idle session of whoever holds the most, counting the
// one that the newcomer wants. Nobody loses one to a caller who would then hold more.
func (t *mcpSessions) evict(newcomer string) bool {
	type rank struct {
		held, own int
		idle      time.Duration
	}
	var victim *mcpSession
	loads, highest := t.bridge.Ledger.ByOwner(), rank{held: t.heldBy(newcomer) + 1}
	for name, sessions := range t.byCaller {
		r := rank{held: sessions.Len()}
		if name == newcomer {
			r.held, r.own = r.held+1, 1
		}
		if r.held < highest.held {
			continue
		}
		var candidate *mcpSession
		if candidate, r.idle = t.longestIdle(name, loads); candidate != nil &&
			cmp.Or(cmp.Compare(r.held, highest.held), cmp.Compare(r.own, highest.own), cmp.Compare(r.idle, highest.idle)) > 0 {
			victim, highest = candidate, r
		}
	}
	if victim != nil {
		t.remove(victim, "made room")
	}
	return victim != nil
}
