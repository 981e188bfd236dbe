package proxy

import (
	"slices"
	"sync"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

const (
	// maxBacklog is how many bytes may be queued for one slow reader, not counting answers. The limit
	// drops to minBacklog while the notification budget, which all readers share, is used up.
	maxBacklog = 4 << 20
	minBacklog = 64 << 10
)

// An outbox queues messages between an upstream connection and one client's stream, so that a slow client does not block others. Past
// maxBacklog it drops progress and log messages. If any other message does not fit, the stream is aborted. It is safe for concurrent use.
type outbox struct {
	ready  chan struct{}
	budget *budget

	mu                    sync.Mutex
	queue                 []*jsonrpc.Message
	size, notifications   int // size counts all queued bytes; notifications leaves out those of answers.
	overflowed, discarded bool
}

// newOutbox returns an outbox, which the caller must discard.
func newOutbox(b *budget) *outbox { return &outbox{ready: make(chan struct{}, 1), budget: b} }

func (o *outbox) push(m *jsonrpc.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.discarded:
		return
	case m.IsResponse():
	case o.overflowed: // A later message could hide the loss, for example by advancing the client's event cursor.
		return
	case o.notifications < minBacklog, o.notifications < maxBacklog && o.budget.hasRoomForNotifications():
		o.notifications += len(m.Raw)
	case m.Method == mcp.Progress || m.Method == mcp.Log:
		return
	default:
		o.overflowed = true
		return
	}
	o.queue, o.size = append(o.queue, m), o.size+len(m.Raw)
	o.count(m, +1)
	select {
	case o.ready <- struct{}{}:
	default:
	}
}

// count adds a message's size to the budget if sign is +1, and subtracts it if sign is -1.
func (o *outbox) count(m *jsonrpc.Message, sign int) {
	if m.IsResponse() {
		o.budget.countAnswer(sign * len(m.Raw))
	} else {
		o.budget.notifications.Add(int64(sign * len(m.Raw)))
	}
}

// take empties the queue. The messages stay charged to the budget until the caller has written them and called count.
func (o *outbox) take() (messages []*jsonrpc.Message, overflowed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	messages, overflowed = o.queue, o.overflowed
	o.queue, o.size, o.notifications, o.overflowed = nil, 0, 0, false
	return messages, overflowed
}

// discard drops the queued messages and all later ones. It is called when the outbox has no reader left.
func (o *outbox) discard() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, m := range o.queue {
		o.count(m, -1)
	}
	o.queue, o.discarded = nil, true
}

func (o *outbox) takeRequests() (requests []*jsonrpc.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = slices.DeleteFunc(o.queue, func(m *jsonrpc.Message) bool {
		if m.IsRequest() {
			requests, o.size, o.notifications = append(requests, m), o.size-len(m.Raw), o.notifications-len(m.Raw)
			o.count(m, -1)
		}
		return m.IsRequest()
	})
	return requests
}

func (o *outbox) full() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.size >= maxBacklog
}
