package mcpconn

import (
	"container/list"
	"sync"

	"mcpq/internal/wire/jsonrpc"
)

// A sendQueue holds the messages that a stdio server has yet to be sent. One
// whose sender gives up is taken back, so a server that has stopped reading
// collects nothing, and is not sent a call that nobody waits for any more.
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

// withdraw reports whether the item was still in the queue.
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
