package mcpconn

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
)

// maxBannerBraces limits how many opening braces are tried when looking for a message that follows a banner on the same line.
const maxBannerBraces = 16

// sharedStream matches answers to requests where all of them share one stream, as
// they do on stdio and HTTP+SSE. One goroutine reads the stream, and any may wait on it.
type sharedStream struct {
	transportHooks
	awaited
	// ended is closed once err is set.
	ended chan struct{}
}

func newSharedStream(hooks transportHooks) *sharedStream {
	return &sharedStream{transportHooks: hooks, awaited: newAwaited(), ended: make(chan struct{})}
}

// exchange sends a request with send, and waits for its answer.
func (s *sharedStream) exchange(ctx context.Context, x Exchange, send func(context.Context, *jsonrpc.Message) error) (*jsonrpc.Message, error) {
	key := jsonrpc.Key(x.Request.ID)
	answered, err := s.expect(key)
	if err != nil {
		return nil, err
	}
	defer s.forget(key, answered, true)
	if err := send(ctx, x.Request); err != nil {
		return nil, err
	}
	x.MarkSent()
	select {
	case result := <-answered:
		return result.answer, result.err
	case <-ctx.Done():
	}
	select {
	case result := <-answered: // An answer that is here already is not thrown away.
		return result.answer, result.err
	default:
		sendCancellation(ctx, x.Request, send)
		return nil, context.Cause(ctx)
	}
}

// end makes all current and future exchanges fail with err.
func (s *sharedStream) end(err error) {
	if s.refuseMore(err) {
		s.lost(err) // Do this first, so that the woken goroutines see that the transport is lost.
		close(s.ended)
		s.failAll(err)
	}
}

// accept handles one line or event from the server.
func (s *sharedStream) accept(text []byte) {
	messages, _, err := jsonrpc.Split(text)
	if err != nil {
		s.recoverMessage(text, err)
	}
	for _, m := range messages {
		switch {
		case m.Valid():
			s.deliver(m)
		case m.Versioned() && m.IsResponse() && m.ID.Present():
			s.resolve(m.ID, outcome{err: fault.Protocol.Errorf("the server's answer has neither result nor error")})
		default:
			s.skip(m.Raw)
		}
	}
}

func (s *sharedStream) deliver(m *jsonrpc.Message) {
	s.trace(false, m)
	// An error without an id is about a message that the server could not parse. Unless hosts also send
	// messages on this connection, that message was our pending request.
	isOurs := m.IsResponse() && (m.ID.Present() || !s.Bridge.carriesHosts())
	if !isOurs || !s.resolve(m.ID, outcome{answer: m}) {
		s.receive(m)
	}
}

// recoverMessage handles text that is not valid JSON. It may be a log line, a banner followed by a message,
// or a malformed answer. A malformed answer fails its request, so that the caller does not wait forever.
func (s *sharedStream) recoverMessage(text []byte, parseErr error) {
	if banner, m := messageAfterBanner(text); m != nil {
		s.skip(banner)
		s.deliver(m)
		return
	}
	m := jsonrpc.FromOutline(rawjson.OutlineOf(text))
	claimsToBeOne := looksLikeJSON(text) && (m.Versioned() || m.Result != nil && m.ID != nil)
	if m.IsResponse() && (claimsToBeOne || errors.Is(parseErr, rawjson.ErrTooDeep)) {
		s.resolve(m.ID, outcome{err: brokenAnswer(parseErr)})
	} else {
		s.skip(text)
	}
}

func messageAfterBanner(text []byte) (banner []byte, m *jsonrpc.Message) {
	for start, tries := 0, 0; tries < maxBannerBraces && start+1 < len(text); tries++ {
		next := bytes.IndexByte(text[start+1:], '{')
		if next < 0 {
			break
		}
		start += 1 + next
		if messages, _, err := jsonrpc.Split(text[start:]); err == nil && messages[0].Valid() {
			return text[:start], messages[0]
		}
	}
	return nil, nil
}

func (s *sharedStream) skip(text []byte) {
	if len(bytes.TrimSpace(text)) > 0 {
		s.verbosef("skipped output that is not JSON-RPC: %.2000s", text)
		if s.OnStray != nil {
			s.OnStray(text)
		}
	}
}

// rejectOversized fails the one request whose answer is too large.
func (s *sharedStream) rejectOversized(err *frame.TooLargeError) {
	if m := jsonrpc.FromOutline(err.Outline); m.IsResponse() {
		s.resolve(m.ID, outcome{err: err})
	}
}

// readAll passes each message from next to accept, until next fails.
func (s *sharedStream) readAll(next func() ([]byte, error), send func(context.Context, *jsonrpc.Message) error) error {
	for {
		s.Bridge.Backlog.AwaitReaders(s.alive)
		text, err := next()
		tooLarge, isTooLarge := frame.IsTooLarge(err)
		switch {
		case isTooLarge:
			s.dropOversized(tooLarge, send)
		case err != nil:
			return err
		default:
			s.accept(text)
		}
	}
}

func (s *sharedStream) dropOversized(err *frame.TooLargeError, send func(context.Context, *jsonrpc.Message) error) {
	switch m := jsonrpc.FromOutline(err.Outline); {
	case m.IsRequest():
		ctx, cancel := cleanupContext(context.Background())
		defer cancel()
		_ = send(ctx, jsonrpc.NewResponse(m.ID, nil, s.withHint(err))) // A failure shows up as the transport's end.
	case !m.IsResponse():
		s.warnf("dropped %s: %v", m.Method, s.withHint(err))
	case m.ID.Present():
		s.resolve(m.ID, outcome{err: err})
	}
}

func brokenAnswer(err error) error {
	return fault.Protocol.Wrap(fmt.Errorf("cannot read the server's answer: %w", err))
}
