package proxy

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"mcpq/internal/frame"
	"mcpq/internal/jsonrpc"
	"mcpq/internal/mcp"
	"mcpq/internal/units"
)

// A post is what one POST carries.
type post struct {
	messages []*jsonrpc.Message
	batch    bool
}

func (p post) first() *jsonrpc.Message { return p.messages[0] }

func (p post) opensSession() bool { return p.first().Method == mcp.Initialize && !p.batch }

func (p post) needsAnswer() bool {
	return slices.ContainsFunc(p.messages, func(m *jsonrpc.Message) bool { return m.IsRequest() || !m.Valid() })
}

func (s *Server) post(w http.ResponseWriter, r *http.Request, caller string) {
	p, err := s.readPost(w, r)
	if err != nil {
		s.refuse(w, nil, err)
		return
	}
	version, hasSession := r.Header.Get(mcp.HeaderVersion), r.Header[mcp.HeaderSession] != nil
	switch {
	case mcp.IsModern(p.first()), version != "" && !mcp.IsLegacy(version) && !hasSession && !p.opensSession(),
		version == mcp.ModernVersion:
		err = s.postModern(w, r, caller, p)
	case p.opensSession():
		err = s.postInitialize(w, r, caller, p)
	default:
		err = s.postInSession(w, r, caller, p)
	}
	if err != nil {
		s.refuse(w, p.first(), err)
	}
}

func (s *Server) readPost(w http.ResponseWriter, r *http.Request) (p post, err error) {
	// This also keeps out the forms that a page may post without a preflight.
	if mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";"); !strings.EqualFold(strings.TrimSpace(mediaType), "application/json") {
		return p, refusef(http.StatusUnsupportedMediaType, "the Content-Type must be application/json")
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // a broken connection fails the read
	body, err := frame.ReadAll(r.Body, r.ContentLength, s.opts.Body)
	if _, tooLarge := frame.IsTooLarge(err); tooLarge {
		return p, refusef(http.StatusRequestEntityTooLarge, "the body is larger than the limit of %s; see --max-body", units.FormatSize(s.opts.Body))
	}
	if err == nil {
		_ = control.SetReadDeadline(time.Time{})
		p.messages, p.batch, err = jsonrpc.Split(body)
	}
	switch {
	case err != nil:
		return p, jsonrpc.Errorf(jsonrpc.CodeParse, "%v", err)
	case !p.batch && !p.first().Valid():
		return p, refusef(http.StatusBadRequest, "not a JSON-RPC 2.0 message")
	default:
		return p, nil
	}
}

// enter counts a request against the overall limit, until leave is called with its answer.
func (s *Server) enter() (leave func(answer *jsonrpc.Message), err error) {
	if s.metrics.inFlight.Add(1) > int64(s.opts.InFlight) {
		s.metrics.inFlight.Add(-1)
		return nil, refusef(http.StatusServiceUnavailable, "%d requests are in flight, which is the limit", s.opts.InFlight)
	}
	start := time.Now()
	return func(answer *jsonrpc.Message) {
		s.metrics.inFlight.Add(-1)
		s.metrics.count(answer, time.Since(start))
	}, nil
}

// respond runs work and writes its answer: as plain JSON if nothing comes
// before it, and otherwise as the last event of a stream. If the client goes
// first, work runs on until its own context ends.
func (s *Server) respond(w http.ResponseWriter, r *http.Request, box *outbox, status func(*jsonrpc.Message) int, work func() *jsonrpc.Message) {
	answered := make(chan *jsonrpc.Message, 1)
	s.relay.workers.run(func() { answered <- work() })
	out := &reply{w: w}
	defer out.abortIfBroken()
	keepAlive := time.NewTicker(keepAliveInterval)
	defer keepAlive.Stop()
	for out.err == nil {
		select {
		case answer := <-answered:
			out.drain(box)
			out.finish(answer, status)
			return
		case <-box.ready:
			out.drain(box)
		case <-keepAlive.C:
			out.keepAlive()
		case <-r.Context().Done():
			return
		}
		out.flush()
	}
}

func (r *reply) finish(answer *jsonrpc.Message, status func(*jsonrpc.Message) int) {
	switch {
	case answer == nil: // cancelled: the stream just ends
		r.keepAlive()
	case r.streaming:
		r.event(answer)
	default:
		r.json(status(answer), answer)
	}
}

// until returns a context that ends with either of two, and keeps the cause.
func until(ctx, other context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
