package proxy

import (
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"mcpq/internal/base/fair"
	"mcpq/internal/base/units"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
)

const (
	// A body of up to smallBody bytes is always read. It may be a cancellation or an answer, and those must get through during an overload.
	smallBody = 64 << 10
	// requestOverhead is the minimum number of bytes charged for a request. It accounts for the request's goroutines and buffers.
	requestOverhead = 16 << 10
)

// An admission tracks what one POST is charged against the Server's limits, from its first byte until its work is done and its answer is
// written. The HTTP handler and the worker goroutine use it one after the other. The last call to release returns everything that was charged.
type admission struct {
	server *Server
	users  atomic.Int32
	caller string

	// These are the bytes charged to the budget for the request, for the unfinished answer of a batch, and for the finished answer.
	request, partial, answer int
	uploading, inFlight      bool
	// isOverShare is set when a small body is read although its caller has used up its share of the memory. Such a body is not charged.
	isOverShare bool
	entered     time.Time
}

// shares tracks how much of each limit each caller is using.
type shares struct{ bytes, uploads, requests fair.Shares }

func (s *Server) newAdmission(who caller.Caller) *admission {
	a := &admission{server: s, caller: who.Name}
	a.users.Store(1)
	a.coverSmall(requestOverhead)
	return a
}

// takeBytes sets the request's charge against its caller's share to size, and reports whether that
// fits. The limit for all callers together is enforced separately, by the budget.
func (a *admission) takeBytes(size int) bool {
	if a.caller == "" {
		return true
	}
	bytes := &a.server.shares.bytes
	bytes.Add(a.caller, -a.request)
	if !bytes.Take(a.caller, size, a.server.opts.Memory) {
		bytes.Add(a.caller, a.request)
		return false
	}
	return true
}

func (a *admission) addBytes(size int) {
	if a.caller != "" {
		a.server.shares.bytes.Add(a.caller, size)
	}
}

func (a *admission) coverSmall(size int) {
	if a.isOverShare = a.isOverShare || !a.takeBytes(size); !a.isOverShare {
		a.server.budget.countRequest(size - a.request)
		a.request = size
	}
}

// cover raises the request's charge to size bytes. It returns a refusal if that would exceed a limit.
func (a *admission) cover(size int) error {
	s := a.server
	switch {
	case size <= a.request:
		return nil
	case size <= smallBody:
		a.coverSmall(size)
		return nil
	case size > s.opts.Memory:
		return refusef(http.StatusRequestEntityTooLarge, s.named("the body is larger than the limit of %s; see {Memory}"), units.FormatSize(s.opts.Memory))
	case !a.beginUpload():
		return refusef(http.StatusServiceUnavailable, s.named("too many large requests are being uploaded at once (the limit is %d); try again later, or see {InFlight}"), s.opts.InFlight)
	case !a.takeBytes(size):
		return a.overBudget()
	case !s.budget.reserve(size - a.request):
		a.addBytes(a.request - size)
		return a.overBudget()
	}
	a.request = size
	return nil
}

func (a *admission) overBudget() error {
	if a.caller != "" && !a.server.budget.isExceeded() {
		return refusef(http.StatusServiceUnavailable, a.server.named("this caller has used up its share of the proxy's %s of memory for messages; try again later, or see {Memory}"), units.FormatSize(a.server.opts.Memory))
	}
	return refusef(http.StatusServiceUnavailable, a.server.named("the proxy holds %s of messages, which is the limit; see {Memory}"), units.FormatSize(a.server.opts.Memory))
}

func (a *admission) beginUpload() bool {
	a.uploading = a.uploading || a.server.shares.uploads.Take(a.caller, 1, a.server.opts.InFlight)
	return a.uploading
}

func (a *admission) endUpload() {
	if a.uploading {
		a.uploading = false
		a.server.shares.uploads.Add(a.caller, -1)
	}
}

// A meteredBody charges a request body to its admission as it is read. This is needed for a body without a Content-Length.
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

// enter counts the POST as a request in flight. It returns a refusal if too many are in flight already.
func (a *admission) enter() error {
	s := a.server
	switch {
	case s.shares.requests.Take(a.caller, 1, s.opts.InFlight):
	case a.caller != "" && s.metrics.inFlight.Load() < int64(s.opts.InFlight):
		return refusef(http.StatusTooManyRequests, "this caller has used up its share of the %d requests that may be in flight; try again later", s.opts.InFlight)
	default:
		return refusef(http.StatusServiceUnavailable, "%d requests are in flight, which is the limit", s.opts.InFlight)
	}
	s.metrics.inFlight.Add(1)
	a.inFlight, a.entered = true, time.Now()
	s.unanswered.Add(1)
	return nil
}

// hold charges for part of a batch's answer, and reports whether there is room for more. The bytes do not count as an
// unread answer yet: the client cannot read them before the batch ends, so waiting for it to do so would deadlock.
func (a *admission) hold(size int) bool {
	a.partial += size
	a.addBytes(size)
	a.server.budget.countRequest(size)
	return !a.server.budget.isExceeded()
}

// answered records the outcome of a request for which enter succeeded. The answer is nil if the request was cancelled.
func (a *admission) answered(answer *jsonrpc.Message) {
	a.server.unanswered.Add(-1)
	a.addBytes(-a.partial)
	a.server.budget.countRequest(-a.partial)
	a.server.metrics.count(answer, time.Since(a.entered))
	if answer != nil {
		a.answer = len(answer.Raw)
		a.addBytes(a.answer)
		a.server.budget.countAnswer(a.answer)
	}
}

// retain adds a reference to the admission, which needs a matching call to release.
func (a *admission) retain() { a.users.Add(1) }

func (a *admission) release() {
	if a.users.Add(-1) > 0 {
		return
	}
	s := a.server
	a.addBytes(-a.request - a.answer)
	s.budget.countRequest(-a.request)
	s.budget.countAnswer(-a.answer)
	if a.inFlight {
		s.shares.requests.Add(a.caller, -1)
		s.metrics.inFlight.Add(-1)
	}
}
