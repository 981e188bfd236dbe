package mcpconn

import (
	"container/list"
	"sync"

	"mcpq/internal/wire/jsonrpc"
)

// A sendQueue holds the messages that have not been written to a stdio server yet. A message is removed if its sender gives up.
// So messages do not pile up for a server that has stopped reading, and it is never sent a call that nobody is waiting for.
type sendQueue struct {
	// added wakes the one goroutine that writes.
	added chan struct{}

	mu      sync.Mutex
	waiting list.List
}

type queued struct {
	message *jsonrpc.Message
	// written, if set, is closed once the message is in the server's pipe.
	written chan struct{}
	// place is nil once the message has left the queue. The queue's lock guards it.
	place *list.Element
}

func (q *sendQueue) add(item *queued) {
	q.mu.Lock()
	item.place = q.waiting.PushBack(item)
	q.mu.Unlock()
	select {
	case q.added <- struct{}{}:
	default:
	}
}

// withdraw removes an item from the queue, and reports whether it was still there.
func (q *sendQueue) withdraw(item *queued) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if item.place == nil {
		return false
	}
	q.waiting.Remove(item.place)
	item.place = nil
	return true
}

// next takes the first item, if there is one.
func (q *sendQueue) next() *queued {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting.Len() == 0 {
		return nil
	}
	item := q.waiting.Remove(q.waiting.Front()).(*queued)
	item.place = nil
	return item
}
