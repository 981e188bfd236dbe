package proxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

// This file stores the events of a legacy session's streams, so that the client can resume a stream with Last-Event-ID.

const (
	// These limit the age, number and total size of the events that a session stores. The latest event,
	// such as the answer to a request, is stored even if it alone exceeds maxEventBytes.
	eventLifetime = 5 * time.Minute
	maxEvents     = 1000
	maxEventBytes = 8 << 20
	// primedSince is the first revision whose clients accept a priming event, which has an id but no data.
	primedSince = "2025-11-25"
)

// An eventLog stores the recent events of all the streams of one session. It is safe for concurrent use.
type eventLog struct {
	budget *budget
	// own is the session's GET stream, which carries the messages that belong to no request.
	own     *streamLog
	changed wait.Signal

	// mu also guards the streams.
	mu          sync.Mutex
	events      []loggedEvent // The oldest comes first.
	size        int
	streams     map[int]*streamLog
	lastStream  int
	isDiscarded bool
}

// A loggedEvent is one stored event. A priming event has an id but no message.
type loggedEvent struct {
	stream  *streamLog
	number  int
	message *jsonrpc.Message
	added   time.Time
}

func (e loggedEvent) id() string { return strconv.Itoa(e.stream.number) + "-" + strconv.Itoa(e.number) }

func (e loggedEvent) size() int {
	if e.message == nil {
		return 0
	}
	return len(e.message.Raw)
}

// A streamLog is one stream's part of the log. A nil streamLog stores nothing.
type streamLog struct {
	*eventLog
	number int
	// last is the number of the stream's latest event. lost is the number of the latest dropped event, not
	// counting stored progress and log messages. The stream cannot be resumed from before lost.
	last, lost int
	hasEnded   bool
}

func newEventLog(b *budget) *eventLog {
	l := &eventLog{budget: b}
	l.own = &streamLog{eventLog: l}
	l.streams = map[int]*streamLog{0: l.own}
	return l
}

// newStream returns the log for a request's stream. The stream is only given a number at its first event, because most requests have no events.
func (l *eventLog) newStream() *streamLog { return &streamLog{eventLog: l} }

// add stores a message as the stream's next event, and returns the event's id.
func (s *streamLog) add(m *jsonrpc.Message) string {
	if s == nil {
		return ""
	}
	defer s.changed.Broadcast()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == 0 && s != s.own {
		s.lastStream++
		s.number, s.streams[s.lastStream] = s.lastStream, s
	}
	s.last++
	e := loggedEvent{s, s.last, m, time.Now()}
	s.events, s.size = append(s.events, e), s.size+e.size()
	s.budget.kept.Add(int64(e.size()))
	s.dropWhile(func() bool {
		return s.isDiscarded || s.budget.kept.Load() > s.budget.limit/4 || len(s.events) > maxEvents || len(s.events) > 1 && s.size > maxEventBytes
	})
	return e.id()
}

// dropWhile drops the oldest event for as long as isTooMuch returns true. The caller holds the lock.
func (l *eventLog) dropWhile(isTooMuch func() bool) {
	for len(l.events) > 0 && isTooMuch() {
		e := l.events[0]
		l.events[0] = loggedEvent{}
		l.events, l.size = l.events[1:], l.size-e.size()
		l.budget.kept.Add(int64(-e.size()))
		if m := e.message; m != nil && m.Method != mcp.Progress && m.Method != mcp.Log {
			e.stream.lost = max(e.stream.lost, e.number)
		}
		if e.stream.hasEnded && e.number == e.stream.last {
			delete(l.streams, e.stream.number)
		}
	}
}

func (l *eventLog) expire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dropWhile(func() bool { return time.Since(l.events[0].added) > eventLifetime })
}

func (l *eventLog) discard() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isDiscarded = true
	l.dropWhile(func() bool { return true })
}

func (s *streamLog) hasBegun() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last > 0
}

// lose notes that a message of the stream was dropped before it became an event.
func (s *streamLog) lose() {
	if s.hasBegun() || s != nil && s == s.own {
		defer s.changed.Broadcast()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.last++
		s.lost = s.last
	}
}

// end marks the stream as finished. It is called after the request has been answered.
func (s *streamLog) end() {
	if !s.hasBegun() {
		return
	}
	defer s.changed.Broadcast()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hasEnded = true; !slices.ContainsFunc(s.events, func(e loggedEvent) bool { return e.stream == s && e.number == s.last }) {
		delete(s.streams, s.number)
	}
}

// find returns the stream and the event number that a Last-Event-ID names. An empty id means the current end of the session's GET stream.
func (l *eventLog) find(id string) (s *streamLog, after int, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if id == "" {
		return l.own, l.own.last, nil
	}
	var number int
	_, err := fmt.Sscanf(id, "%d-%d", &number, &after)
	if s = l.streams[number]; err != nil || s == nil || after < s.lost || after > s.last {
		return nil, 0, refusef(http.StatusGone, "the events after that Last-Event-ID are no longer kept; a request that was under way may have run")
	}
	return s, after, nil
}

// since returns the stream's events whose numbers are greater than after. isOver is true if the stream
// has ended, and isWhole is false if an event in that range was lost.
func (s *streamLog) since(after int) (events []loggedEvent, isOver, isWhole bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.events {
		if e.stream == s && e.number > after {
			events = append(events, e)
		}
	}
	return events, s.hasEnded, after >= s.lost
}

// replay sends the events whose numbers are greater than after. If follow is set, it then sends new events until the stream ends.
func (s *streamLog) replay(ctx context.Context, out *reply, after int, follow bool) {
	defer out.abortIfBroken()
	for out.err == nil && ctx.Err() == nil {
		events, isOver, isWhole := s.since(after)
		if !isWhole {
			out.err = io.ErrShortWrite
			return
		}
		for _, e := range events {
			if after = e.number; e.message != nil {
				out.send(e.id(), e.message)
			}
		}
		if out.flush(); isOver || !follow {
			return
		}
		quiet, cancel := context.WithTimeout(ctx, keepAliveInterval)
		if s.changed.Until(quiet, func() bool {
			events, isOver, isWhole := s.since(after)
			return events != nil || isOver || !isWhole
		}) != nil {
			out.keepAlive()
		}
		cancel()
	}
}
