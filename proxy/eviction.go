package proxy

import (
	"cmp"
	"time"

	"mcpq/internal/base/fair"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/ledger"
)

// This file evicts idle sessions to make room for a new one. Callers of its functions must hold mcpSessions.mu.

func (t *mcpSessions) heldBy(name string) int {
	if t.byCaller[name] == nil {
		return 0
	}
	return t.byCaller[name].Len()
}

// longestIdle returns a caller's least recently used idle session and its idle time, or nil. It moves
// the busy sessions that it passes to the back of the caller's list.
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

// keepToShare calls keepBelow with the caller's fair share of the sessions as the limit. Other
// callers' idle sessions do not reduce that share, because they can be evicted.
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

// keepBelow ends a caller's idle sessions, longest idle first, until the caller has fewer than limit sessions. It reports whether it succeeded.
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

// evict ends the longest idle session of the caller with the most sessions, and reports whether it ended one. The session that newcomer
// is asking for is included in the count. No caller loses a session to a newcomer who would then have more than that caller has now.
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
