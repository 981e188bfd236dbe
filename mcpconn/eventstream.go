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
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/sse"
)

const (
	// maxIdleResumes is how many times in a row a stream is resumed without receiving a new event.
	maxIdleResumes = 10

	// listenGrace is how long a call waits for the GET stream to open, because many servers send their
	// questions on it. The wait is limited because some servers send no headers until their first event.
	listenGrace = 250 * time.Millisecond
)

var (
	errSessionGone  = errors.New("the server no longer knows this session")
	errOldTransport = fault.Protocol.Wrap(errors.New("the server speaks HTTP+SSE"))
)

// readStream reads an exchange's events up to its answer. It also returns the rest of the stream,
// which is still open. A legacy stream that ends early is resumed.
func (t *streamableTransport) readStream(ctx context.Context, body io.ReadCloser, x Exchange, resumable bool) (*jsonrpc.Message, io.ReadCloser, error) {
	var position sse.Position
	for idle := 0; ; idle++ {
		before := position.LastID
		answer, err := t.readEvents(body, x, &position)
		if answer != nil {
			return answer, body, nil
		}
		body.Close()
		if position.LastID != before {
			idle = 0
		}
		if !resumable || position.LastID == "" || idle >= maxIdleResumes || fault.KindOf(err) != fault.Connection {
			return nil, nil, t.endedEarly(ctx, err)
		}
		if err := wait.For(ctx, max(position.Retry, wait.Backoff(idle))); err != nil {
			return nil, nil, err
		}
		if body, err = t.openStream(ctx, position); err != nil {
			// Not wrapped, or its HTTP status could be mistaken for the answer.
			return nil, nil, fault.Connection.Errorf("cannot resume the answer: %v", err)
		}
	}
}

func (t *streamableTransport) endedEarly(ctx context.Context, err error) error {
	if errors.Is(err, io.EOF) {
		err = errors.New("the stream ended before the answer")
	}
	return t.explain(ctx, err)
}

// readEvents returns the exchange's answer, or why the stream ended without one.
func (t *streamableTransport) readEvents(body io.ReadCloser, x Exchange, position *sse.Position) (*jsonrpc.Message, error) {
	events := sse.NewReader(body, t.MaxMessage, *position)
	defer func() { *position = events.Position }()
	var overflow error
	events.OnOverflow = func(err *frame.TooLargeError) {
		overflow = err
		body.Close()
	}
	for {
		event, err := events.Next()
		if metered, isMetered := body.(*meteredBody); isMetered {
			metered.Done()
		}
		switch {
		case err != nil:
			return nil, cmp.Or(overflow, err)
		case event.Name == "endpoint" && x.Request != nil:
			return nil, errOldTransport
		case event.Name != "message":
			continue
		}
		answer, err := t.dispatchText(event.Data, x)
		if answer != nil || err != nil && looksLikeJSON(event.Data) {
			return answer, err
		}
	}
}

func looksLikeJSON(data []byte) bool {
	data = bytes.TrimSpace(data)
	return bytes.HasPrefix(data, []byte("{")) || bytes.HasPrefix(data, []byte("[{")) || bytes.HasPrefix(data, []byte("[["))
}

func (t *streamableTransport) openStream(ctx context.Context, from sse.Position) (io.ReadCloser, error) {
	header := t.sessionHeader(sse.MediaType)
	if from.LastID != "" {
		header.Set("Last-Event-ID", from.LastID)
	}
	response, err := t.request(ctx, httpRequest{http.MethodGet, t.URL, header, nil})
	if err != nil {
		return nil, err
	}
	return t.eventStream(response)
}

func (c *httpClient) eventStream(response *http.Response) (io.ReadCloser, error) {
	if isCompressed(response) {
		response.Body.Close()
		return nil, c.cannotDecompress(response)
	}
	if mediaType(response) != sse.MediaType {
		response.Body.Close()
		return nil, fault.Protocol.Errorf("%s answered %s with %s, not with an event stream", c.source(response), response.Status, mediaType(response))
	}
	return response.Body, nil
}

func (t *streamableTransport) startListening() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.listening == nil {
		grace, opened := context.WithTimeout(t.life, listenGrace)
		t.listening = grace.Done()
		go func() { t.endStream(t.listen(opened)) }()
	}
}

func (t *streamableTransport) awaitListening() {
	t.mu.Lock()
	listening := t.listening
	t.mu.Unlock()
	if listening != nil {
		<-listening
	}
}

// awaitElsewhere waits for the answer to a request that got 202, which some servers send on the GET stream.
func (t *streamableTransport) awaitElsewhere(ctx context.Context, x Exchange, answered <-chan outcome, gap <-chan struct{}, wasStreamOpen bool) (*jsonrpc.Message, error) {
	t.startListening()
	t.awaitListening()
	// If no GET stream was open, the server may have dropped the answer. Resend the request if that is safe.
	if method := x.Request.Method; !wasStreamOpen && len(answered) == 0 && mcp.IsRepeatable(method) && method != mcp.Initialize {
		if response, err := t.postMessage(ctx, x.Request, x.Header); err == nil { // If this fails, the first request may still be answered.
			response.Body.Close()
		}
	}
	select {
	case result := <-answered:
		return result.answer, result.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-t.streamEnded.Done():
	case <-gap:
	}
	if len(answered) > 0 {
		result := <-answered
		return result.answer, result.err
	}
	if t.streamEnded.Err() == nil {
		return nil, t.endedEarly(ctx, io.EOF)
	}
	// The cause is not wrapped, or it could be mistaken for a rejection of this request.
	return nil, fault.Protocol.Errorf("%s answered 202 Accepted, and has no stream for the answer (%v); is it an MCP endpoint?", t, context.Cause(t.streamEnded))
}

// listen keeps the GET stream open, if the server offers one. It returns the reason when it gives up.
func (t *streamableTransport) listen(opened func()) error {
	var position sse.Position
	for attempt, offered, warned := 0, false, false; t.life.Err() == nil; attempt++ {
		body, err := t.openStream(t.life, position)
		t.isStreamOpen.Store(err == nil)
		opened()
		status, refused := errors.AsType[*statusError](err)
		switch {
		case err == nil:
			if offered && position.LastID == "" {
				t.resumed()
			}
			offered, warned = true, false
			if t.follow(body, &position) {
				attempt = 0
			}
		case t.alive.Err() != nil:
			return context.Cause(t.alive)
		// A 404 for the first GET usually means that the server has no stream, so it is checked only for a client that depends on the stream.
		case (attempt > 0 || offered || t.OnNoStream != nil) && refused && status.rejectsSession() && !t.sessionStillWorks():
			t.lost(errSessionGone)
			return errSessionGone
		case !offered && !isTemporary(err):
			if t.OnNoStream != nil && t.life.Err() == nil {
				t.OnNoStream()
			}
			return err
		case refused && !isTemporary(err) && position.LastID != "": // The server may be refusing only the Last-Event-ID.
			position.LastID = ""
			t.noteGap()
		case !t.Heal && isDialError(err):
			t.lost(err)
			return err
		case offered && t.Heal && !warned && t.life.Err() == nil:
			warned = true
			t.warnf("%v; reconnecting", err)
		}
		_ = wait.For(t.life, max(position.Retry, wait.Backoff(attempt))) // The loop notices if life has ended.
		if !isTemporary(err) {
			t.restWhileUnused(attempt)
		}
	}
	return context.Cause(t.life)
}

// restWhileUnused backs off before reopening a stream that has repeatedly been empty or refused. A new
// request ends the wait, because it may need the stream.
func (t *streamableTransport) restWhileUnused(attempt int) {
	const quickAttempts, longest = 5, 5 * time.Minute
	if attempt < quickAttempts {
		return
	}
	select {
	case <-t.used:
	case <-t.life.Done():
	case <-time.After(min(time.Second<<min(attempt-quickAttempts+1, 10), longest)):
	}
}

// noteGap tells the requests that wait on the GET stream that it may have lost their answers.
func (t *streamableTransport) noteGap() { close(*t.gap.Swap(new(make(chan struct{})))) }

// follow reads the GET stream to its end. It reports whether the stream delivered a message, set a retry delay or stayed open for over a second.
func (t *streamableTransport) follow(body io.ReadCloser, position *sse.Position) (wasOfUse bool) {
	defer body.Close()
	defer t.isStreamOpen.Store(false)
	start := time.Now()
	receive := func(m *jsonrpc.Message) {
		wasOfUse = true
		t.receive(m)
	}
	if _, err := t.readEvents(body, Exchange{Related: receive}, position); fault.KindOf(err) == fault.Protocol {
		t.warnf("dropped a message from the server: %v", t.withHint(err))
		if tooLarge, ok := frame.IsTooLarge(err); ok && jsonrpc.FromOutline(tooLarge.Outline).IsResponse() {
			t.elsewhere.resolve(jsonrpc.FromOutline(tooLarge.Outline).ID, outcome{err: err})
		}
		position.LastID = "" // Resuming would replay that message without end.
	}
	if position.LastID == "" {
		t.noteGap()
	}
	return wasOfUse || position.Retry > 0 || time.Since(start) > time.Second
}
