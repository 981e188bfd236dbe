package mcpconn

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/sse"
	"mcpq/internal/wire/weburl"
)

// oldSSELink speaks the HTTP+SSE transport of 2024-11-05: everything from the
// server comes on one stream, whose first event says where to post.
type oldSSELink struct {
	inbox   *inbox
	client  *httpClient
	postURL *url.URL
	hangUp  context.CancelCauseFunc
}

func dialOldSSE(ctx context.Context, client *httpClient) (link, error) {
	life, hangUp := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { hangUp(context.Cause(ctx)) })
	defer stop()

	l := &oldSSELink{inbox: newInbox(client.wiring), client: client, hangUp: hangUp}
	events, err := l.open(life)
	if err != nil {
		hangUp(nil)
		return nil, err
	}
	go l.read(events)
	return l, nil
}

// open starts the stream. Hanging up is what closes its body.
func (l *oldSSELink) open(ctx context.Context) (*sse.Reader, error) {
	c := l.client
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
	l.postURL, err = response.Request.URL.Parse(strings.TrimSpace(string(endpoint)))
	if err != nil || !weburl.SameOrigin(l.postURL, c.URL) {
		return nil, fault.Protocol.Errorf("%s asks for messages to be posted to another origin", c)
	}
	l.postURL.User = c.URL.User
	return events, nil
}

func nextNamed(events *sse.Reader, name string) ([]byte, error) {
	for {
		if event, err := events.Next(); err != nil || event.Name == name {
			return event.Data, err
		}
	}
}

func (l *oldSSELink) read(events *sse.Reader) {
	events.OnOverflow = func(err *frame.TooLargeError) { l.inbox.rejectOversized(err) }
	err := l.inbox.pump(func() ([]byte, error) { return nextNamed(events, "message") }, l.send)
	l.inbox.end(fmt.Errorf("lost the connection to %s: %w", l.client, err))
}

func (l *oldSSELink) transport() Transport { return TransportSSE }
func (l *oldSSELink) transient() bool      { return true }

func (l *oldSSELink) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	// Some servers hold the POST until they have answered on the stream.
	x.MarkSent()
	return l.inbox.exchange(ctx, x, l.send)
}

func (l *oldSSELink) send(ctx context.Context, m *jsonrpc.Message) error {
	l.client.trace(true, m)
	header := http.Header{"Content-Type": {"application/json"}}
	response, err := l.client.do(ctx, httpRequest{http.MethodPost, l.postURL, header, m})
	switch status, refused := errors.AsType[*statusError](err); {
	case err == nil:
		return response.Body.Close()
	case refused && status.rejectsSession():
		l.inbox.lost(errSessionGone)
		if !status.mayBeAboutTheCall() || status.blamesSession() {
			return sessionRejected(err)
		}
	case ctx.Err() != nil && m.IsRequest():
		sendCancellation(ctx, m, l.send) // it may have arrived
	}
	return err
}

func (l *oldSSELink) close() {
	l.inbox.end(ErrClosed)
	l.hangUp(ErrClosed)
}

// detectingLink is Streamable HTTP until initialize shows that it is HTTP+SSE.
type detectingLink struct {
	streamable *streamableLink

	mu      sync.Mutex
	current link
}

func newDetectingLink(client *httpClient) *detectingLink {
	streamable := newStreamableLink(client)
	return &detectingLink{streamable: streamable, current: streamable}
}

func (l *detectingLink) link() link {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.current
}

func (l *detectingLink) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	if x.Request.Method != mcp.Initialize || l.transport() == TransportSSE {
		return l.link().exchange(ctx, x)
	}
	answer, err := l.streamable.post(ctx, x)
	status, refused := errors.AsType[*statusError](err)
	if !errors.Is(err, errOldTransport) && (!refused || !status.suggestsOldTransport()) {
		return asAnswer(x.Request, answer, err)
	}
	old, oldErr := dialOldSSE(ctx, l.streamable.httpClient)
	if _, alsoRefused := errors.AsType[*statusError](oldErr); alsoRefused && fault.KindOf(oldErr) != fault.Auth {
		return asAnswer(x.Request, answer, err)
	}
	if oldErr != nil {
		return nil, oldErr
	}
	l.mu.Lock()
	l.current = old
	l.mu.Unlock()
	context.AfterFunc(l.streamable.life, old.close)
	return old.exchange(ctx, x)
}

func (l *detectingLink) send(ctx context.Context, m *jsonrpc.Message) error {
	return l.link().send(ctx, m)
}

func (l *detectingLink) transport() Transport { return l.link().transport() }
func (l *detectingLink) transient() bool      { return l.link().transient() }
func (l *detectingLink) close()               { l.streamable.close() }
