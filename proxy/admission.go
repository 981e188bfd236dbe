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

// An admission is what one POST holds of the face's limits, from its first byte
// until its work is done and its answer is written. The handler and the work
// each use it from its own goroutine, one after the other;
// whichever calls release last frees it.
type admission struct {
	server *Server
	users  atomic.Int32

	// These are its bytes in the budget.
	request, partial, answer int
	uploading, inFlight      bool
	entered                  time.Time
}

func (s *Server) newAdmission() *admission {
	a := &admission{server: s, request: requestOverhead}
	a.users.Store(1)
	s.budget.countRequest(a.request)
	return a
}

// cover makes sure that a body of this size is counted.
func (a *admission) cover(size int) error {
	s := a.server
	switch {
	case size <= a.request:
		return nil
	case size <= smallBody:
		s.budget.countRequest(size - a.request)
	case size > s.opts.Memory:
		return refusef(http.StatusRequestEntityTooLarge, s.named("the body is larger than the limit of %s; see {Memory}"), units.FormatSize(s.opts.Memory))
	case !a.beginUpload():
		return refusef(http.StatusServiceUnavailable, s.named("%d large requests are arriving, which is the limit; see {InFlight}"), s.opts.InFlight)
	case !s.budget.reserve(size - a.request):
		return a.overBudget()
	}
	a.request = size
	return nil
}

func (a *admission) overBudget() error {
	return refusef(http.StatusServiceUnavailable, a.server.named("the proxy holds %s of messages, which is the limit; see {Memory}"), units.FormatSize(a.server.opts.Memory))
}

func (a *admission) beginUpload() bool {
	if a.uploading {
		return true
	}
	a.uploading = true
	return a.server.uploads.Add(1) <= int64(a.server.opts.InFlight)
}

func (a *admission) endUpload() {
	if a.uploading {
		a.uploading = false
		a.server.uploads.Add(-1)
	}
}

// A meteredBody counts a body as it arrives, for one that did not say its length.
type meteredBody struct {
	io.Reader
	admission *admission
	size      int
}

func (b *meteredBody) Read(into []byte) (int, error) {
	n, err := b.Reader.Read(into)
	b.size += n
	if refusal := b.admission.cover(b.size); refusal != nil {
		return 0, refusal
	}
	return n, err
}

// enter counts the post among the requests in flight.
func (a *admission) enter() error {
	s := a.server
	if s.metrics.inFlight.Add(1) > int64(s.opts.InFlight) {
		s.metrics.inFlight.Add(-1)
		return refusef(http.StatusServiceUnavailable, "%d requests are in flight, which is the limit", s.opts.InFlight)
	}
	a.inFlight, a.entered = true, time.Now()
	s.unanswered.Add(1)
	return nil
}

// hold counts part of a batch's answer, and reports whether there is room for more. It is
// not counted as an answer yet, since waiting for it to be read would never end.
func (a *admission) hold(size int) bool {
	a.partial += size
	a.server.budget.countRequest(size)
	return !a.server.budget.isExceeded()
}

// answered takes the outcome of a request that has entered, which is nil if it was cancelled.
func (a *admission) answered(answer *jsonrpc.Message) {
	a.server.unanswered.Add(-1)
	a.server.budget.countRequest(-a.partial)
	a.server.metrics.count(answer, time.Since(a.entered))
	if answer != nil {
		a.answer = len(answer.Raw)
		a.server.budget.countAnswer(a.answer)
	}
}

// share keeps the admission until release has been called once more.
func (a *admission) share() { a.users.Add(1) }

func (a *admission) release() {
	if a.users.Add(-1) > 0 {
		return
	}
	s := a.server
	s.budget.countRequest(-a.request)
	s.budget.countAnswer(-a.answer)
	if a.inFlight {
		s.metrics.inFlight.Add(-1)
	}
}
