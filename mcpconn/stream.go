package mcpconn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
)

// maxBannerBraces bounds the search for a message glued to the end of a banner.
const maxBannerBraces = 16

// inbox matches answers to requests where all of them share one stream, as
// they do on stdio and HTTP+SSE.
type inbox struct {
	wiring

	mu      sync.Mutex
	waiting map[string]chan outcome
	err     error
	ended   chan struct{}
}

type outcome struct {
	answer *jsonrpc.Message
	err    error
}

func newInbox(w wiring) *inbox {
	return &inbox{wiring: w, waiting: map[string]chan outcome{}, ended: make(chan struct{})}
}

// exchange sends a request with send, and waits for its answer.
func (in *inbox) exchange(ctx context.Context, x Exchange, send func(context.Context, *jsonrpc.Message) error) (*jsonrpc.Message, error) {
	key := jsonrpc.Key(x.Request.ID)
	answered, err := in.expect(key)
	if err != nil {
		return nil, err
	}
	defer in.forget(key, answered)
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

func (in *inbox) expect(key string) (chan outcome, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.err != nil {
		return nil, notRunError{in.err}
	}
	if in.waiting[key] != nil {
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "another request has this id")
	}
	in.waiting[key] = make(chan outcome, 1)
	return in.waiting[key], nil
}

func (in *inbox) forget(key string, answered chan outcome) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.waiting[key] == answered {
		delete(in.waiting, key)
	}
}

// settle ends the exchange with the given id. Without an id, it ends the only
// exchange that there is.
func (in *inbox) settle(id rawjson.Value, result outcome) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	key := jsonrpc.Key(id)
	if !id.Present() && len(in.waiting) == 1 {
		for only := range in.waiting {
			key = only
		}
	}
	answered, ok := in.waiting[key]
	if ok {
		delete(in.waiting, key)
		answered <- result
	}
	return ok
}

// end fails every exchange, now and later.
func (in *inbox) end(err error) {
	in.mu.Lock()
	first := in.err == nil
	if first {
		in.err = err
	}
	in.mu.Unlock()
	if !first {
		return
	}
	in.lost(err) // first, so that whoever is woken finds the link given up
	close(in.ended)
	in.mu.Lock()
	defer in.mu.Unlock()
	for key, answered := range in.waiting {
		delete(in.waiting, key)
		answered <- outcome{err: err}
	}
}

// accept takes one line or event from the server.
func (in *inbox) accept(text []byte) {
	messages, _, err := jsonrpc.Split(text)
	if err != nil {
		in.salvage(text, err)
	}
	for _, m := range messages {
		switch {
		case m.Valid():
			in.deliver(m)
		case m.Versioned() && m.IsResponse() && m.ID.Present():
			in.settle(m.ID, outcome{err: fault.Protocol.Errorf("the server's answer has neither result nor error")})
		default:
			in.skip(m.Raw)
		}
	}
}

func (in *inbox) deliver(m *jsonrpc.Message) {
	in.trace(false, m)
	// An error without an id is about a message that the server could not read.
	// If only mcpq writes here, that was the request that is waiting.
	isOurs := m.IsResponse() && (m.ID.Present() || !in.carriesOthers())
	if !isOurs || !in.settle(m.ID, outcome{answer: m}) {
		in.receive(m)
	}
}

// salvage deals with text that is not JSON: a log line, a banner with a message
// behind it, or a broken answer, whose caller must not be left waiting.
func (in *inbox) salvage(text []byte, parseErr error) {
	if banner, m := messageAfterBanner(text); m != nil {
		in.skip(banner)
		in.deliver(m)
		return
	}
	m := jsonrpc.FromOutline(rawjson.OutlineOf(text))
	claimsToBeOne := looksLikeJSON(text) && (m.Versioned() || m.Result != nil && m.ID != nil)
	if m.IsResponse() && (claimsToBeOne || errors.Is(parseErr, rawjson.ErrTooDeep)) {
		in.settle(m.ID, outcome{err: brokenAnswer(parseErr)})
	} else {
		in.skip(text)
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

func (in *inbox) skip(text []byte) {
	if len(bytes.TrimSpace(text)) > 0 {
		in.verbosef("skipped output that is not JSON-RPC: %.2000s", text)
	}
}

// rejectOversized fails the one request whose answer is too large.
func (in *inbox) rejectOversized(err *frame.TooLargeError) {
	if m := jsonrpc.FromOutline(err.Outline); m.IsResponse() {
		in.settle(m.ID, outcome{err: err})
	}
}

// pump accepts what next reads, until it fails.
func (in *inbox) pump(next func() ([]byte, error), send func(context.Context, *jsonrpc.Message) error) error {
	for {
		in.throttle(in.alive)
		text, err := next()
		tooLarge, isTooLarge := frame.IsTooLarge(err)
		switch {
		case isTooLarge:
			in.dropOversized(tooLarge, send)
		case err != nil:
			return err
		default:
			in.accept(text)
		}
	}
}

func (in *inbox) dropOversized(err *frame.TooLargeError, send func(context.Context, *jsonrpc.Message) error) {
	switch m := jsonrpc.FromOutline(err.Outline); {
	case m.IsRequest():
		ctx, cancel := farewellContext(context.Background())
		defer cancel()
		_ = send(ctx, jsonrpc.NewResponse(m.ID, nil, err)) // a failure shows up as the link's end
	case !m.IsResponse():
		in.warnf("dropped %s: %v", m.Method, err)
	case m.ID.Present():
		in.settle(m.ID, outcome{err: err})
	}
}

func brokenAnswer(err error) error {
	return fault.Protocol.Wrap(fmt.Errorf("cannot read the server's answer: %w", err))
}
