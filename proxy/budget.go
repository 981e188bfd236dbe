package proxy

import (
	"sync/atomic"

	"mcpq/internal/base/backlog"
)

// A budget counts the bytes of the messages that the Server holds in memory. It is safe for concurrent use.
//
// A request that does not fit is refused. An answer cannot be refused, because its call has already run. Instead, the
// proxy stops reading from the upstream server while unread answers fill the budget. Notifications have a separate
// allowance of a quarter of the limit, so that a session that never reads them cannot block other clients' requests.
type budget struct {
	limit int64
	// held counts the bytes of requests and answers together.
	held, notifications atomic.Int64
	answers             *backlog.Backlog
	// kept counts the bytes of the events stored for resuming streams. They also have a separate allowance of a quarter of the limit.
	kept atomic.Int64
}

// reserve charges size bytes of a request to the budget if they fit, and reports whether they did.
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
