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

// streamableLink speaks Streamable HTTP, of either era.
type streamableLink struct {
	*httpClient
	life    context.Context
	end     context.CancelCauseFunc
	closing sync.Once

	mu               sync.Mutex
	session, version string          // of the legacy handshake
	listening        <-chan struct{} // closed once the GET stream is open, or is not to be waited for
}

func newStreamableLink(client *httpClient) *streamableLink {
	l := &streamableLink{httpClient: client}
	l.life, l.end = context.WithCancelCause(context.Background())
	return l
}

func (l *streamableLink) transport() Transport { return TransportHTTP }

func (l *streamableLink) transient() bool { return l.sessionHeader("")[mcp.HeaderSession] != nil }

func (l *streamableLink) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	answer, err := l.post(ctx, x)
	return asAnswer(x.Request, answer, err)
}

func (l *streamableLink) post(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	modern := mcp.IsModern(x.Request)
	if !modern && mcp.MayAskForInput(x.Request.Method) {
		l.awaitListening()
	}
	if l.life.Err() != nil {
		return nil, notRunError{context.Cause(l.life)}
	}
	// The response outlives ctx for a moment, so its connection can be used again.
	wire, hangUp := context.WithCancelCause(l.life)
	stop := context.AfterFunc(ctx, func() { hangUp(context.Cause(ctx)) })
	defer stop()

	x.MarkSent()
	answer, rest, err := l.readAnswer(wire, x, modern)
	if rest != nil {
		go drain(rest, hangUp)
	} else {
		hangUp(nil)
	}
	if err != nil && ctx.Err() != nil {
		if !modern { // in the modern era, hanging up is the cancellation
			sendCancellation(ctx, x.Request, l.send)
		}
		return nil, context.Cause(ctx)
	}
	return answer, err
}

func drain(body io.ReadCloser, hangUp context.CancelCauseFunc) {
	timer := time.AfterFunc(drainGrace, func() { hangUp(nil) })
	defer timer.Stop()
	_, _ = io.Copy(io.Discard, body)
	_ = body.Close()
	hangUp(nil)
}

// readAnswer also returns the rest of the response, if that is still open.
func (l *streamableLink) readAnswer(ctx context.Context, x Exchange, modern bool) (answer *jsonrpc.Message, rest io.ReadCloser, err error) {
	response, err := l.postMessage(ctx, x.Request, x.header)
	if err != nil {
		return nil, nil, err
	}
	if l.throttle(ctx); mediaType(response) == sse.MediaType {
		answer, rest, err = l.readStream(ctx, response.Body, x, !modern)
	} else {
		answer, err = l.readJSON(ctx, response, x)
	}
	if err == nil && x.Request.Method == mcp.Initialize {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.version = answer.Result.Get("protocolVersion").Text()
	}
	return answer, rest, err
}

func (l *streamableLink) postMessage(ctx context.Context, m *jsonrpc.Message, extra http.Header) (*http.Response, error) {
	header := l.headerFor(m)
	maps.Copy(header, extra)
	l.trace(true, m)
	response, err := l.request(ctx, httpRequest{http.MethodPost, l.URL, header, m})
	if err == nil && m.Method == mcp.Initialize {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.session = response.Header.Get(mcp.HeaderSession)
	}
	return response, err
}

// request returns a successful response, and notices when the session is gone.
func (l *streamableLink) request(ctx context.Context, r httpRequest) (*http.Response, error) {
	response, err := l.do(ctx, r)
	status, failed := errors.AsType[*statusError](err)
	if !failed {
		return response, err
	}
	if status.answer != nil {
		l.trace(false, status.answer)
	}
	if r.method == http.MethodPost && r.header[mcp.HeaderSession] != nil && status.rejectsSession() && l.isAboutSession(ctx, status) {
		l.lost(errSessionGone)
		return nil, sessionRejected(err)
	}
	return nil, err
}

// isAboutSession settles with a ping whether an error was about the session, or a tool's own "not found".
func (l *streamableLink) isAboutSession(ctx context.Context, status *statusError) bool {
	if !status.mayBeAboutTheCall() {
		return true
	}
	ping := jsonrpc.NewRequest(rawjson.Quote(rand.Text()), mcp.Ping, nil)
	response, err := l.do(ctx, httpRequest{http.MethodPost, l.URL, l.headerFor(ping), ping})
	if err == nil {
		response.Body.Close()
		return false
	}
	if refusal, answered := errors.AsType[*statusError](err); answered && !isPassing(err) {
		return refusal.rejectsSession() && refusal.isLike(status)
	}
	return status.blamesSession()
}

func (l *streamableLink) headerFor(m *jsonrpc.Message) http.Header {
	header := l.sessionHeader("application/json, " + sse.MediaType)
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

func (l *streamableLink) sessionHeader(accept string) http.Header {
	l.mu.Lock()
	defer l.mu.Unlock()
	header := http.Header{"Accept": {accept}}
	if l.session != "" {
		header[mcp.HeaderSession] = []string{l.session}
	}
	if l.version != "" {
		header[mcp.HeaderVersion] = []string{mcp.EncodeHeader(l.version)}
	}
	return header
}

func (l *streamableLink) readJSON(ctx context.Context, response *http.Response, x Exchange) (*jsonrpc.Message, error) {
	defer response.Body.Close()
	body, err := frame.ReadAll(response.Body, response.ContentLength, l.MaxMessage)
	if err != nil {
		return nil, l.explain(ctx, err)
	}
	answer, err := l.sort(body, x)
	if answer == nil && (err == nil || mediaType(response) != "application/json") {
		err = fault.Protocol.Errorf("%s answered %s with %s, not with JSON-RPC; is it an MCP endpoint?",
			l, response.Status, mediaType(response))
	}
	return answer, err
}

// sort hands what belongs to an exchange to Related, and returns its answer if text holds that.
func (l *streamableLink) sort(text []byte, x Exchange) (answer *jsonrpc.Message, err error) {
	messages, _, err := jsonrpc.Split(text)
	if err != nil {
		return nil, brokenAnswer(err)
	}
	for _, m := range messages {
		if !m.Valid() {
			continue
		}
		l.trace(false, m)
		switch {
		case !m.IsResponse():
			x.Related(m)
		case x.Request != nil && (!m.ID.Present() || jsonrpc.Key(m.ID) == jsonrpc.Key(x.Request.ID)):
			answer = m
		}
	}
	return answer, nil
}

func (l *streamableLink) send(ctx context.Context, m *jsonrpc.Message) error {
	response, err := l.postMessage(ctx, m, nil)
	if err != nil {
		return err
	}
	if m.Method == mcp.Initialized {
		l.startListening()
	}
	return response.Body.Close()
}

func (l *streamableLink) close() {
	l.closing.Do(func() {
		l.end(ErrClosed)
		header := l.sessionHeader("*/*")
		if header[mcp.HeaderSession] == nil {
			return
		}
		ctx, cancel := farewellContext(l.life)
		defer cancel()
		if response, err := l.once(ctx, httpRequest{http.MethodDelete, l.URL, header, nil}); err == nil {
			_ = response.Body.Close() // a server may refuse; the session then expires by itself
		}
	})
}
