package proxy

import (
	"sync/atomic"

	"mcpq/internal/base/backlog"
)

// A budget counts the bytes of the messages that the HTTP face holds. It is safe for concurrent use.
//
// A request that does not fit is refused. An answer cannot be, since its call
// has run, so while unread answers fill the budget no more are taken from the
// server. Notifications have a quarter as much again, to themselves: a session
// that never reads them must not keep everybody's requests out.
type budget struct {
	limit int64
	// held is requests and answers together.
	held, notifications atomic.Int64
	answers             *backlog.Backlog
	// kept is the events that are kept for clients to resume from, which also have a quarter to themselves.
	kept atomic.Int64
}

// reserve counts part of a request, if it fits.
func (b *budget) reserve(size int) bool {
	if b.held.Add(int64(size)) > b.limit {
		b.held.Add(int64(-size))
		return false
	}
	return true
}

func (b *budget) isExceeded() bool { return b.held.Load() > b.limit }

func (b *budget) countRequest(size int) { b.held.Add(int64(size)) }

func (b *budget) countAnswer(size int) {
	b.held.Add(int64(size))
	b.answers.CountUnread(size)
}

func (b *budget) hasRoomForNotifications() bool { return b.notifications.Load() < b.limit/4 }
