package proxy

import (
	"container/list"
	"context"
	"sync"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/mcpconn"
)

const (
	// These limit the number and the total size of the jobs that run at once.
	maxRunning      = 1024
	maxRunningBytes = 256 << 20

	// maxWaitingBytes limits how far the input is read ahead to find the cancellations and answers that
	// running jobs may depend on. Reading pauses at the limit, so nothing is lost from a long input.
	maxWaitingBytes = 16 << 20
	// jobOverhead is the memory charged for a job in addition to its text.
	jobOverhead = 512
)

// A job is one message or batch from the host on stdio.
type job struct {
	messages []*jsonrpc.Message
	batch    bool
	size     int
	ctx      context.Context //nolint:containedctx // A job is a request that has yet to be made.
	cancel   context.CancelCauseFunc
	// place is set while the job waits. The inbox's lock guards it.
	place *list.Element
}

func (j *job) is(method string) bool { return !j.batch && j.messages[0].Method == method }

func (j *job) isStream() bool { return !j.batch && mcp.IsStream(j.messages[0].Method) }

// key returns the request id by which the job can be cancelled. It is empty for a batch, for initialize, and for anything but a request.
func (j *job) key() string {
	if j.batch || !j.messages[0].IsRequest() || j.is(mcp.Initialize) {
		return ""
	}
	return jsonrpc.Key(j.messages[0].ID)
}

// An inbox starts jobs in order of arrival, each only after the previous one has been sent upstream. As a result, all later jobs wait
// for initialize. The inbox has no goroutine of its own: the goroutine that changes its state under mu also starts the next job.
type inbox struct {
	// start runs a job on another goroutine, which calls sent, and then finish.
	start   func(*job)
	changed wait.Signal

	mu                         sync.Mutex
	waiting                    list.List
	byID                       map[string]*job
	waitingBytes, runningBytes int
	running, listening         int
	// sending is the job that has started and is not yet sent.
	sending *job
}

// update makes a change under the lock, and then starts the next job if it can.
func (b *inbox) update(change func()) {
	b.mu.Lock()
	change()
	next := b.takeNext()
	b.mu.Unlock()
	if b.changed.Broadcast(); next != nil {
		b.start(next)
	}
}

func (b *inbox) takeNext() *job {
	if b.sending != nil || b.waiting.Len() == 0 {
		return nil
	}
	j := b.waiting.Front().Value.(*job)
	isWork := j.batch || j.messages[0].IsRequest() && !j.is(mcp.Ping)
	if isWork && (b.running >= maxRunning || b.runningBytes >= maxRunningBytes) {
		return nil
	}
	b.stopWaiting(j)
	b.sending = j
	b.count(j, +1)
	return j
}

func (b *inbox) stopWaiting(j *job) {
	b.waiting.Remove(j.place)
	j.place, b.waitingBytes = nil, b.waitingBytes-j.size
}

func (b *inbox) count(j *job, sign int) {
	b.running, b.runningBytes = b.running+sign, b.runningBytes+sign*j.size
	if j.isStream() {
		b.listening += sign
	}
}

func (b *inbox) add(j *job) {
	b.update(func() {
		j.place, b.waitingBytes = b.waiting.PushBack(j), b.waitingBytes+j.size
		if key := j.key(); key != "" && b.byID[key] == nil {
			b.byID[key] = j
		}
	})
}

// sent lets the job after j start. It may be called more than once.
func (b *inbox) sent(j *job) {
	b.update(func() {
		if b.sending == j {
			b.sending = nil
		}
	})
}

func (b *inbox) finish(j *job) {
	b.update(func() {
		if b.sending == j {
			b.sending = nil
		}
		b.count(j, -1)
		b.forget(j)
	})
}

func (b *inbox) forget(j *job) {
	if j.cancel(nil); b.byID[j.key()] == j {
		delete(b.byID, j.key())
	}
}

// cancel cancels the job that a cancellation notification names, and reports whether it found one. A job that is still queued never starts.
func (b *inbox) cancel(notice *jsonrpc.Message) (found bool) {
	b.update(func() {
		j := b.byID[jsonrpc.Key(notice.Params.Get("requestId"))]
		if found = j != nil; !found {
			return
		}
		if j.cancel(mcpconn.Cancellation{Notice: notice}); j.place != nil {
			b.stopWaiting(j)
			b.forget(j)
		}
	})
	return found
}

func (b *inbox) isFull() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.waitingBytes >= maxWaitingBytes
}

// awaitCalls returns once nothing but subscriptions is running.
func (b *inbox) awaitCalls() {
	b.await(func() bool { return b.running == b.listening && b.sending == nil })
}

func (b *inbox) awaitAll() { b.await(func() bool { return b.running == 0 }) }

func (b *inbox) await(holds func() bool) {
	_ = b.changed.Until(context.Background(), func() bool { // That context never ends.
		b.mu.Lock()
		defer b.mu.Unlock()
		return holds()
	})
}
