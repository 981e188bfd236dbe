package mcpconn

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/secret"
	"mcpq/internal/wire/skiplogin"
	"mcpq/internal/wire/sse"
	"mcpq/internal/wire/weburl"
)

// oldSSETransport speaks the HTTP+SSE transport of 2024-11-05: everything from the
// server comes on one stream, whose first event says where to post.
type oldSSETransport struct {
	sharedStream *sharedStream
	client       *httpClient
	postURL      *url.URL
	hangUp       context.CancelCauseFunc
	// hasWorked is set once the server has accepted a request other than initialize.
	hasWorked atomic.Bool
}

func dialOldSSE(ctx context.Context, client *httpClient) (transport, error) {
	life, hangUp := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { hangUp(context.Cause(ctx)) })
	defer stop()

	t := &oldSSETransport{sharedStream: newSharedStream(client.transportHooks), client: client, hangUp: hangUp}
	events, err := t.open(life)
	if err != nil {
		hangUp(nil)
		return nil, err
	}
	go t.read(events)
	return t, nil
}

// open starts the event stream and reads the URL to post to. The response body is closed by calling hangUp.
func (t *oldSSETransport) open(ctx context.Context) (*sse.Reader, error) {
	c := t.client
	response, err := c.do(ctx, httpRequest{http.MethodGet, c.URL, http.Header{"Accept": {sse.MediaType}}, nil})
	if err != nil {
		return nil, err
	}
	body, err := c.eventStream(response)
	if err != nil {
		return nil, err
	}
	events := sse.NewReader(body, c.MaxMessage, sse.Position{})
	endpoint, err := nextNamed(events, "endpoint")
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	t.postURL, err = response.Request.URL.Parse(strings.TrimSpace(string(endpoint)))
	if err != nil {
		return nil, fault.Protocol.Errorf("%s announces an invalid URL for posting messages", c)
	}
	if !weburl.SameOrigin(t.postURL, c.URL) {
		return nil, fault.Protocol.Errorf("%s asks for messages to be posted to another origin, %s; behind a proxy, a server must announce the address that clients use",
			c, secret.URL(t.postURL))
	}
	t.postURL.User = c.URL.User
	return events, nil
}

func nextNamed(events *sse.Reader, name string) ([]byte, error) {
	for {
		if event, err := events.Next(); err != nil || event.Name == name {
			return event.Data, err
		}
	}
}

func (t *oldSSETransport) read(events *sse.Reader) {
	events.OnOverflow = func(err *frame.TooLargeError) { t.sharedStream.rejectOversized(err) }
	err := t.sharedStream.readAll(func() ([]byte, error) { return nextNamed(events, "message") }, t.send)
	t.sharedStream.end(fmt.Errorf("lost the connection to %s: %w", t.client, err))
}

func (t *oldSSETransport) kind() Transport { return TransportSSE }
func (t *oldSSETransport) transient() bool { return true }

func (t *oldSSETransport) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	// Some servers hold the POST until they have answered on the stream.
	x.MarkSent()
	answer, err := t.sharedStream.exchange(ctx, x, t.send)
	if err == nil {
		t.checkAnswer(ctx, x.Request, answer)
	}
	return answer, err
}

func (t *oldSSETransport) send(ctx context.Context, m *jsonrpc.Message) error {
	t.client.trace(true, m)
	header := http.Header{"Content-Type": {"application/json"}}
	response, err := t.client.do(skiplogin.If(ctx, t.isSessionLoss), httpRequest{http.MethodPost, t.postURL, header, m})
	status, refused := errors.AsType[*statusError](err)
	if refused && m.Method == mcp.Initialize {
		status.announced = secret.URL(t.postURL)
	}
	switch {
	case err == nil:
		t.hasWorked.CompareAndSwap(false, m.IsRequest() && m.Method != mcp.Initialize)
		return response.Body.Close()
	case refused && (status.rejectsSession() || isUnauthorized(err) && !status.unreadable && t.isSessionLoss(status.body)):
		t.sharedStream.lost(errSessionGone)
		if !status.mayBeAboutTheCall() || status.blamesSession() {
			return sessionRejected(err)
		}
	case ctx.Err() != nil && m.IsRequest():
		sendCancellation(ctx, m, t.send) // The request may have arrived all the same.
	}
	return err
}

func (t *oldSSETransport) close() {
	t.sharedStream.end(ErrClosed)
	t.hangUp(ErrClosed)
}

// detectingTransport uses Streamable HTTP, and switches to HTTP+SSE if the response to initialize shows that the server needs it. mu guards current.
type detectingTransport struct {
	streamable *streamableTransport

	mu      sync.Mutex
	current transport
}

func newDetectingTransport(client *httpClient) *detectingTransport {
	streamable := newStreamableTransport(client)
	return &detectingTransport{streamable: streamable, current: streamable}
}

func (t *detectingTransport) transport() transport {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.current
}

func (t *detectingTransport) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	if x.Request.Method != mcp.Initialize || t.kind() == TransportSSE {
		return t.transport().exchange(ctx, x)
	}
	answer, err := t.streamable.post(ctx, x)
	status, refused := errors.AsType[*statusError](err)
	if !errors.Is(err, errOldTransport) && (!refused || !status.suggestsOldTransport() || versionsIn(string(status.body)) != nil) {
		return asAnswer(x.Request, answer, err)
	}
	old, oldErr := dialOldSSE(ctx, t.streamable.httpClient)
	if _, alsoRefused := errors.AsType[*statusError](oldErr); alsoRefused && fault.KindOf(oldErr) != fault.Auth {
		return asAnswer(x.Request, answer, err)
	}
	if oldErr != nil {
		return nil, oldErr
	}
	t.mu.Lock()
	t.current = old
	t.mu.Unlock()
	context.AfterFunc(t.streamable.life, old.close)
	return old.exchange(ctx, x)
}

func (t *detectingTransport) send(ctx context.Context, m *jsonrpc.Message) error {
	return t.transport().send(ctx, m)
}

func (t *detectingTransport) kind() Transport { return t.transport().kind() }
func (t *detectingTransport) transient() bool { return t.transport().transient() }
func (t *detectingTransport) close()          { t.streamable.close() }
