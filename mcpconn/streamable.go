package mcpconn

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/skiplogin"
	"mcpq/internal/wire/sse"
)

const acceptBoth = "application/json, " + sse.MediaType

// streamableTransport speaks Streamable HTTP, of either era. Each exchange runs on
// its caller's goroutine, and one more keeps the GET stream open.
type streamableTransport struct {
	*httpClient
	life    context.Context
	end     context.CancelCauseFunc
	closing sync.Once
	// elsewhere matches the answers that arrive outside the HTTP response to their own request.
	elsewhere awaited
	// isStreamOpen is set while the GET stream is open. streamEnded is cancelled once that stream will not be reopened.
	isStreamOpen atomic.Bool
	streamEnded  context.Context
	endStream    context.CancelCauseFunc
	// gap is closed and replaced when the GET stream ends and cannot be resumed, so that messages may have been lost.
	gap atomic.Pointer[chan struct{}]
	// used is signalled by each request.
	used chan struct{}
	// inquiring is held while a goroutine tests whether the session is lost.
	inquiring wait.Lock

	mu               sync.Mutex
	session, version string          // The legacy handshake sets these.
	listening        <-chan struct{} // listening is closed once the GET stream has opened, failed or used up listenGrace.
}

func newStreamableTransport(client *httpClient) *streamableTransport {
	t := &streamableTransport{httpClient: client, elsewhere: newAwaited(), inquiring: wait.NewLock(), used: make(chan struct{}, 1)}
	t.gap.Store(new(make(chan struct{})))
	t.life, t.end = context.WithCancelCause(context.Background())
	t.streamEnded, t.endStream = context.WithCancelCause(t.life)
	return t
}

func (t *streamableTransport) kind() Transport { return TransportHTTP }

func (t *streamableTransport) transient() bool { return t.hasSessionID() && !t.IsSession }

func (t *streamableTransport) hasSessionID() bool {
	return t.sessionHeader("")[mcp.HeaderSession] != nil
}

func (t *streamableTransport) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	answer, err := t.post(ctx, x)
	return asAnswer(x.Request, answer, err)
}

func (t *streamableTransport) post(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	modern := mcp.IsModern(x.Request)
	select {
	case t.used <- struct{}{}:
	default:
	}
	if !modern && mcp.MayAskForInput(x.Request.Method) {
		t.awaitListening()
	}
	if t.life.Err() != nil {
		return nil, notRunError{context.Cause(t.life)}
	}
	// The response outlives ctx briefly, so that it can be drained and its connection reused.
	wire, hangUp := context.WithCancelCause(t.life)
	wire = skiplogin.If(wire, func(body []byte) bool { return skiplogin.Applies(ctx, body) })
	stop := context.AfterFunc(ctx, func() { hangUp(context.Cause(ctx)) })
	defer stop()

	x.MarkSent()
	answer, rest, err := t.readAnswer(wire, x, modern)
	if rest != nil {
		go drain(rest, hangUp)
	} else {
		hangUp(nil)
	}
	if err != nil && ctx.Err() != nil {
		if !modern { // In the modern era, closing the connection cancels the request.
			sendCancellation(ctx, x.Request, t.send)
		}
		return nil, context.Cause(ctx)
	}
	return answer, err
}

func drain(body io.ReadCloser, hangUp context.CancelCauseFunc) {
	timer := time.AfterFunc(drainGrace, func() { hangUp(nil) })
	defer timer.Stop()
	_, _ = io.Copy(io.Discard, body) // The body is read only so that the connection can be reused.
	body.Close()
	hangUp(nil)
}

// readAnswer posts a request and reads its answer. It also returns the rest of the response, if that is still open.
func (t *streamableTransport) readAnswer(ctx context.Context, x Exchange, modern bool) (answer *jsonrpc.Message, rest io.ReadCloser, err error) {
	key, gap, wasStreamOpen := jsonrpc.Key(x.Request.ID), *t.gap.Load(), t.isStreamOpen.Load()
	answered, _ := t.elsewhere.expect(key) // If the id is already in use, the request can still be answered in its own response.
	defer func() { t.elsewhere.forget(key, answered, ctx.Err() != nil) }()
	response, err := t.postMessage(ctx, x.Request, x.Header)
	if err != nil {
		return nil, nil, err
	}
	if t.Bridge.Backlog.AwaitReaders(ctx); mediaType(response) == sse.MediaType {
		answer, rest, err = t.readStream(ctx, response.Body, x, !modern)
	} else {
		answer, err = t.readJSON(ctx, response, x)
	}
	switch {
	case answer == nil && !modern && answered != nil && response.StatusCode == http.StatusAccepted:
		answer, err = t.awaitElsewhere(ctx, x, answered, gap, wasStreamOpen)
	case answer == nil && isCompressed(response):
		return nil, nil, t.cannotDecompress(response)
	case !modern && (answer == nil || answer.Error != nil):
		err = t.checkOutcome(ctx, x.Request, answer, err)
	}
	if err == nil && x.Request.Method == mcp.Initialize {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.version = answer.Result.Get("protocolVersion").Text()
	}
	return answer, rest, err
}

func (t *streamableTransport) postMessage(ctx context.Context, m *jsonrpc.Message, extra http.Header) (*http.Response, error) {
	header := t.headerFor(m)
	maps.Copy(header, extra)
	t.trace(true, m)
	response, err := t.request(ctx, httpRequest{http.MethodPost, t.URL, header, m})
	if err == nil && m.Method == mcp.Initialize {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.session = response.Header.Get(mcp.HeaderSession)
	}
	return response, err
}

func (t *streamableTransport) headerFor(m *jsonrpc.Message) http.Header {
	header := t.sessionHeader(acceptBoth)
	if m.Method == mcp.Initialize { // Do not send a session id left over from a refused initialize.
		header = http.Header{"Accept": {acceptBoth}}
	}
	header["Content-Type"] = []string{"application/json"}
	if trace := mcp.Traceparent(m); trace != "" { // Gateways and tracing agents read only the header.
		header[mcp.HeaderTraceparent] = []string{trace}
		if state := m.Params.Get(mcp.Meta, mcp.MetaTracestate).Text(); mcp.IsTracestate(state) {
			header[mcp.HeaderTracestate] = []string{state}
		}
	}
	if version := m.Params.Get(mcp.Meta, mcp.MetaVersion); version != nil {
		header[mcp.HeaderVersion] = []string{mcp.EncodeHeader(version.Text())}
		header[mcp.HeaderMethod] = []string{mcp.EncodeHeader(m.Method)}
		if name := mcp.NameOf(m); name != nil {
			header[mcp.HeaderName] = []string{mcp.EncodeHeader(name.Text())}
		}
	}
	return header
}

func (t *streamableTransport) sessionHeader(accept string) http.Header {
	t.mu.Lock()
	defer t.mu.Unlock()
	header := http.Header{"Accept": {accept}}
	if t.session != "" {
		header[mcp.HeaderSession] = []string{t.session}
	}
	if t.version != "" {
		header[mcp.HeaderVersion] = []string{mcp.EncodeHeader(t.version)}
	}
	return header
}

func (t *streamableTransport) readJSON(ctx context.Context, response *http.Response, x Exchange) (*jsonrpc.Message, error) {
	defer response.Body.Close()
	body, err := frame.ReadAll(response.Body, response.ContentLength, t.MaxMessage)
	if err != nil {
		return nil, t.explain(ctx, err)
	}
	answer, err := t.dispatchText(body, x)
	if answer == nil && (err == nil || mediaType(response) != "application/json") {
		err = fault.Protocol.Errorf("%s answered %s with %s, not with JSON-RPC; is it an MCP endpoint?",
			t.source(response), response.Status, mediaType(response))
	}
	return answer, err
}

// dispatchText parses the messages in text. It passes notifications and questions to x.Related, and
// returns the exchange's answer if text contains it.
func (t *streamableTransport) dispatchText(text []byte, x Exchange) (answer *jsonrpc.Message, err error) {
	messages, _, err := jsonrpc.Split(text)
	if err != nil {
		return nil, brokenAnswer(err)
	}
	for _, m := range messages {
		if !m.Valid() {
			continue
		}
		t.trace(false, m)
		switch {
		case !m.IsResponse():
			x.Related(m)
		case x.Request != nil && mayAnswer(m, x.Request):
			answer = m
		case m.ID.Present():
			t.elsewhere.resolve(m.ID, outcome{answer: m})
		}
	}
	return answer, nil
}

// mayAnswer reports whether a response that arrived on a request's own stream answers that request. A
// missing id, or an id converted between string and number, is accepted because it is unambiguous there.
func mayAnswer(response, request *jsonrpc.Message) bool {
	key, wanted := jsonrpc.Key(response.ID), jsonrpc.Key(request.ID)
	return !response.ID.Present() || key == wanted || jsonrpc.Retyped(key) == wanted
}

func (t *streamableTransport) send(ctx context.Context, m *jsonrpc.Message) error {
	response, err := t.postMessage(ctx, m, nil)
	if status, refused := errors.AsType[*statusError](err); refused && status.status == http.StatusBadRequest && m.Method != "" && m.Params == nil && t.alive.Err() == nil {
		response, err = t.postMessage(ctx, m.WithParams(rawjson.NewObject()), nil) // Some servers want params in every message.
	}
	if err != nil {
		return err
	}
	if m.Method == mcp.Initialized {
		t.startListening()
	}
	return response.Body.Close()
}

func (t *streamableTransport) close() {
	t.closing.Do(func() {
		t.end(ErrClosed)
		if header := t.sessionHeader("*/*"); header[mcp.HeaderSession] != nil {
			t.deleteSession(header)
		}
	})
}

func (t *streamableTransport) deleteSession(header http.Header) {
	ctx, cancel := cleanupContext(t.life)
	defer cancel()
	if response, err := t.once(ctx, httpRequest{http.MethodDelete, t.URL, header, nil}); err == nil {
		_ = response.Body.Close() // A server may refuse; the session then expires by itself.
	}
}
