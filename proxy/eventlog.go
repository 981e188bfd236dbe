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

// This file keeps the events of a legacy session's streams, so that its client can resume one with Last-Event-ID.

const (
	// A session keeps its latest events for this long, and up to this many and this size. The answer to a request is kept even if it is larger.
	eventLifetime = 5 * time.Minute
	maxEvents     = 1000
	maxEventBytes = 8 << 20
	// primedSince is the first revision whose clients take an event without data.
	primedSince = "2025-11-25"
)

// An eventLog is safe for concurrent use.
type eventLog struct {
	budget *budget
	// own is the stream of what belongs to no request.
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

// A loggedEvent with no message only has an id.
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

// A streamLog is one stream's part of the log. A nil one keeps nothing.
type streamLog struct {
	*eventLog
	number int
	// last is the number of its latest event, and lost that of the latest which mattered and is no longer kept.
	last, lost int
	hasEnded   bool
}

func newEventLog(b *budget) *eventLog {
	l := &eventLog{budget: b}
	l.own = &streamLog{eventLog: l}
	l.streams = map[int]*streamLog{0: l.own}
	return l
}

// newStream returns one that gets its number with its first event, since most requests never have any.
func (l *eventLog) newStream() *streamLog { return &streamLog{eventLog: l} }

// add returns the event's id.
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

// dropWhile drops the oldest events. The caller holds the lock.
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

// end follows a request's answer.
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

// find returns the stream of an event's id, and the event's number. No id stands for the end of the session's own stream.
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

// since returns the events that follow a number. IsOver is set if no more can come, and isWhole unless one is missing.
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

// replay sends the events that follow a number and, if it is to follow, those that come until the stream ends.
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
