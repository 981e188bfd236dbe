package mcpconn

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/sse"
)

// streamableTransport speaks Streamable HTTP, of either era. Each exchange runs on
// its caller's goroutine, and one more keeps the GET stream open.
type streamableTransport struct {
	*httpClient
	life    context.Context
	end     context.CancelCauseFunc
	closing sync.Once

	mu               sync.Mutex
	session, version string          // The legacy handshake sets these.
	listening        <-chan struct{} // It is closed once the GET stream is open, or is not to be waited for.
}

func newStreamableTransport(client *httpClient) *streamableTransport {
	t := &streamableTransport{httpClient: client}
	t.life, t.end = context.WithCancelCause(context.Background())
	return t
}

func (t *streamableTransport) kind() Transport { return TransportHTTP }

func (t *streamableTransport) transient() bool { return t.sessionHeader("")[mcp.HeaderSession] != nil }

func (t *streamableTransport) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	answer, err := t.post(ctx, x)
	return asAnswer(x.Request, answer, err)
}

func (t *streamableTransport) post(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	modern := mcp.IsModern(x.Request)
	if !modern && mcp.MayAskForInput(x.Request.Method) {
		t.awaitListening()
	}
	if t.life.Err() != nil {
		return nil, notRunError{context.Cause(t.life)}
	}
	// The response outlives ctx for a moment, so its connection can be used again.
	wire, hangUp := context.WithCancelCause(t.life)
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
		if !modern { // In the modern era, hanging up is the cancellation.
			sendCancellation(ctx, x.Request, t.send)
		}
		return nil, context.Cause(ctx)
	}
	return answer, err
}

func drain(body io.ReadCloser, hangUp context.CancelCauseFunc) {
	timer := time.AfterFunc(drainGrace, func() { hangUp(nil) })
	defer timer.Stop()
	_, _ = io.Copy(io.Discard, body) // Reading it only lets the connection be used again.
	body.Close()
	hangUp(nil)
}

// readAnswer also returns the rest of the response, if that is still open.
func (t *streamableTransport) readAnswer(ctx context.Context, x Exchange, modern bool) (answer *jsonrpc.Message, rest io.ReadCloser, err error) {
	response, err := t.postMessage(ctx, x.Request, x.header)
	if err != nil {
		return nil, nil, err
	}
	if t.throttle(ctx); mediaType(response) == sse.MediaType {
		answer, rest, err = t.readStream(ctx, response.Body, x, !modern)
	} else {
		answer, err = t.readJSON(ctx, response, x)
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

// request returns a successful response, and notices when the session is gone.
func (t *streamableTransport) request(ctx context.Context, r httpRequest) (*http.Response, error) {
	response, err := t.do(ctx, r)
	status, failed := errors.AsType[*statusError](err)
	if !failed {
		return response, err
	}
	if status.answer != nil {
		t.trace(false, status.answer)
	}
	if r.method == http.MethodPost && r.header[mcp.HeaderSession] != nil && status.rejectsSession() && t.isAboutSession(ctx, status) {
		t.lost(errSessionGone)
		return nil, sessionRejected(err)
	}
	return nil, err
}

// isAboutSession settles with a ping whether an error was about the session, or a tool's own "not found".
func (t *streamableTransport) isAboutSession(ctx context.Context, status *statusError) bool {
	if !status.mayBeAboutTheCall() {
		return true
	}
	ping := jsonrpc.NewRequest(rawjson.Quote(rand.Text()), mcp.Ping, nil)
	response, err := t.do(ctx, httpRequest{http.MethodPost, t.URL, t.headerFor(ping), ping})
	if err == nil {
		response.Body.Close()
		return false
	}
	if refusal, answered := errors.AsType[*statusError](err); answered && !isTemporary(err) {
		return refusal.rejectsSession() && refusal.isLike(status)
	}
	return status.blamesSession()
}

func (t *streamableTransport) headerFor(m *jsonrpc.Message) http.Header {
	header := t.sessionHeader("application/json, " + sse.MediaType)
	header["Content-Type"] = []string{"application/json"}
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
			t, response.Status, mediaType(response))
	}
	return answer, err
}

// dispatchText hands what belongs to an exchange to Related, and returns its answer if text holds that.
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
		case x.Request != nil && (!m.ID.Present() || jsonrpc.Key(m.ID) == jsonrpc.Key(x.Request.ID)):
			answer = m
		}
	}
	return answer, nil
}

func (t *streamableTransport) send(ctx context.Context, m *jsonrpc.Message) error {
	response, err := t.postMessage(ctx, m, nil)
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
		header := t.sessionHeader("*/*")
		if header[mcp.HeaderSession] == nil {
			return
		}
		ctx, cancel := cleanupContext(t.life)
		defer cancel()
		if response, err := t.once(ctx, httpRequest{http.MethodDelete, t.URL, header, nil}); err == nil {
			_ = response.Body.Close() // A server may refuse; the session then expires by itself.
		}
	})
}
