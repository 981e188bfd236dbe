package mcpconn

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/sse"
)

const (
	// maxIdleResumes is how often in a row a stream is resumed without any news.
	maxIdleResumes = 10

	// listenGrace is how long a call waits for the GET stream, on which many
	// servers put their questions. Some send no headers until their first event.
	listenGrace = 250 * time.Millisecond
)

var (
	errSessionGone  = errors.New("the server no longer knows this session")
	errOldTransport = fault.Protocol.Wrap(errors.New("the server speaks HTTP+SSE; try --transport sse"))
)

// readStream reads an exchange's events up to its answer, and returns the open
// rest of the stream too. A legacy stream that ends early is resumed.
func (l *streamableLink) readStream(ctx context.Context, body io.ReadCloser, x Exchange, resumable bool) (*jsonrpc.Message, io.ReadCloser, error) {
	var position sse.Position
	for idle := 0; ; idle++ {
		before := position.LastID
		answer, err := l.readEvents(body, x, &position)
		if answer != nil {
			return answer, body, nil
		}
		_ = body.Close()
		if position.LastID != before {
			idle = 0
		}
		if !resumable || position.LastID == "" || idle >= maxIdleResumes || fault.KindOf(err) != fault.Connection {
			return nil, nil, l.endedEarly(ctx, err)
		}
		if err := wait.For(ctx, max(position.Retry, wait.Backoff(idle))); err != nil {
			return nil, nil, err
		}
		if body, err = l.openStream(ctx, position); err != nil {
			return nil, nil, fault.Connection.Errorf("cannot resume the answer: %v", err) // not wrapped: a status in it must not pass for the answer
		}
	}
}

func (l *streamableLink) endedEarly(ctx context.Context, err error) error {
	if errors.Is(err, io.EOF) {
		err = errors.New("the stream ended before the answer")
	}
	return l.explain(ctx, err)
}

// readEvents returns the exchange's answer, or why the stream ended without one.
func (l *streamableLink) readEvents(body io.ReadCloser, x Exchange, position *sse.Position) (*jsonrpc.Message, error) {
	events := sse.NewReader(body, l.MaxMessage, *position)
	defer func() { *position = events.Position }()
	var overflow error
	events.OnOverflow = func(err *frame.TooLargeError) {
		overflow = err
		_ = body.Close()
	}
	for {
		event, err := events.Next()
		switch {
		case err != nil:
			return nil, cmp.Or(overflow, err)
		case event.Name == "endpoint" && x.Request != nil:
			return nil, errOldTransport
		case event.Name != "message":
			continue
		}
		answer, err := l.sort(event.Data, x)
		if answer != nil || err != nil && looksLikeJSON(event.Data) {
			return answer, err
		}
	}
}

func looksLikeJSON(data []byte) bool {
	data = bytes.TrimSpace(data)
	return bytes.HasPrefix(data, []byte("{")) || bytes.HasPrefix(data, []byte("[{")) || bytes.HasPrefix(data, []byte("[["))
}

func (l *streamableLink) openStream(ctx context.Context, from sse.Position) (io.ReadCloser, error) {
	header := l.sessionHeader(sse.MediaType)
	if from.LastID != "" {
		header.Set("Last-Event-ID", from.LastID)
	}
	response, err := l.request(ctx, httpRequest{http.MethodGet, l.URL, header, nil})
	if err != nil {
		return nil, err
	}
	return l.eventStream(response)
}

func (c *httpClient) eventStream(response *http.Response) (io.ReadCloser, error) {
	if mediaType(response) != sse.MediaType {
		_ = response.Body.Close()
		return nil, fault.Protocol.Errorf("%s answered %s with %s, not with an event stream", c, response.Status, mediaType(response))
	}
	return response.Body, nil
}

func (l *streamableLink) startListening() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listening == nil {
		grace, opened := context.WithTimeout(l.life, listenGrace)
		l.listening = grace.Done()
		go l.listen(opened)
	}
}

func (l *streamableLink) awaitListening() {
	l.mu.Lock()
	listening := l.listening
	l.mu.Unlock()
	if listening != nil {
		<-listening
	}
}

// listen keeps the GET stream open, if the server offers one.
func (l *streamableLink) listen(opened func()) {
	var position sse.Position
	for attempt, offered, warned := 0, false, false; l.life.Err() == nil; attempt++ {
		body, err := l.openStream(l.life, position)
		opened()
		status, refused := errors.AsType[*statusError](err)
		switch {
		case err == nil:
			offered, warned = true, false
			if l.follow(body, &position) > time.Second {
				attempt = 0
			}
		case !offered && !isPassing(err):
			if l.OnNoStream != nil && l.life.Err() == nil {
				l.OnNoStream()
			}
			return
		case refused && status.rejectsSession():
			l.lost(errSessionGone)
			return
		case !l.Heal && isDialError(err):
			l.lost(err)
			return
		case offered && l.Heal && !warned && l.life.Err() == nil:
			warned = true
			l.warnf("%v; reconnecting", err)
		}
		_ = wait.For(l.life, max(position.Retry, wait.Backoff(attempt)))
	}
}

// follow reads the GET stream to its end, and returns how long that took.
func (l *streamableLink) follow(body io.ReadCloser, position *sse.Position) time.Duration {
	defer body.Close()
	start := time.Now()
	if _, err := l.readEvents(body, Exchange{Related: l.receive}, position); fault.KindOf(err) == fault.Protocol {
		l.warnf("dropped a message from the server: %v", err)
		position.LastID = "" // or it would be replayed without end
	}
	return time.Since(start)
}
