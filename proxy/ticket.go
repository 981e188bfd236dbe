package proxy

import (
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"mcpq/internal/base/units"
	"mcpq/internal/wire/jsonrpc"
)

const (
	// A body of up to smallBody is always read, since it may be a cancellation
	// or an answer, and those must get through an overload.
	smallBody = 64 << 10
	// requestOverhead is the least that a request counts for, with its goroutines and buffers.
	requestOverhead = 16 << 10
)

// A ticket is what one POST holds of the face's limits, from its first byte
// until its work is done and its answer is written. The handler and the work
// each use it, one after the other; whichever calls release last frees it.
type ticket struct {
	server *Server
	users  atomic.Int32

	request, answer     int // bytes in the budget
	uploading, inFlight bool
	entered             time.Time
}

func (s *Server) newTicket() *ticket {
	t := &ticket{server: s, request: requestOverhead}
	t.users.Store(1)
	s.budget.countRequest(t.request)
	return t
}

// cover makes sure that a body of this size is counted.
func (t *ticket) cover(size int) error {
	s := t.server
	switch {
	case size <= t.request:
		return nil
	case size <= smallBody:
		s.budget.countRequest(size - t.request)
	case size > s.opts.Memory:
		return refusef(http.StatusRequestEntityTooLarge, s.named("the body is larger than the limit of %s; see {Memory}"), units.FormatSize(s.opts.Memory))
	case !t.beginUpload():
		return refusef(http.StatusServiceUnavailable, s.named("%d large requests are arriving, which is the limit; see {InFlight}"), s.opts.InFlight)
	case !s.budget.reserve(size - t.request):
		return t.overBudget()
	}
	t.request = size
	return nil
}

func (t *ticket) overBudget() error {
	return refusef(http.StatusServiceUnavailable, t.server.named("the proxy holds %s of messages, which is the limit; see {Memory}"), units.FormatSize(t.server.opts.Memory))
}

func (t *ticket) beginUpload() bool {
	if t.uploading {
		return true
	}
	t.uploading = true
	return t.server.uploads.Add(1) <= int64(t.server.opts.InFlight)
}

func (t *ticket) endUpload() {
	if t.uploading {
		t.uploading = false
		t.server.uploads.Add(-1)
	}
}

// A meteredBody counts a body as it arrives, for one that did not say its length.
type meteredBody struct {
	io.Reader
	ticket *ticket
	size   int
}

func (b *meteredBody) Read(into []byte) (int, error) {
	n, err := b.Reader.Read(into)
	b.size += n
	if refusal := b.ticket.cover(b.size); refusal != nil {
		return 0, refusal
	}
	return n, err
}

// enter counts the post among the requests in flight.
func (t *ticket) enter() error {
	s := t.server
	if s.metrics.inFlight.Add(1) > int64(s.opts.InFlight) {
		s.metrics.inFlight.Add(-1)
		return refusef(http.StatusServiceUnavailable, "%d requests are in flight, which is the limit", s.opts.InFlight)
	}
	t.inFlight, t.entered = true, time.Now()
	return nil
}

// answered takes the outcome of a request that has entered, which is nil if it was cancelled.
func (t *ticket) answered(answer *jsonrpc.Message) {
	t.server.metrics.count(answer, time.Since(t.entered))
	if answer != nil {
		t.answer = len(answer.Raw)
		t.server.budget.countAnswer(t.answer)
	}
}

// share keeps the ticket until release has been called once more.
func (t *ticket) share() { t.users.Add(1) }

func (t *ticket) release() {
	if t.users.Add(-1) > 0 {
		return
	}
	s := t.server
	s.budget.countRequest(-t.request)
	s.budget.countAnswer(-t.answer)
	if t.inFlight {
		s.metrics.inFlight.Add(-1)
	}
}
