package proxy

import (
	"context"
	"net/http"
	"strings"
	"time"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/sse"
)

// primeAfter is when a request that has had nothing to say gets an event all the same, so that its client has an id to resume from.
const primeAfter = time.Second

// acceptsStream reports whether a client can read an event stream. One that does not say is taken to.
func acceptsStream(r *http.Request) bool {
	accepted := strings.ToLower(strings.Join(r.Header.Values("Accept"), ","))
	return accepted == "" || strings.Contains(accepted, sse.MediaType) || strings.Contains(accepted, "/*") && !strings.Contains(accepted, "application/json")
}

// respond runs work and writes its answer: as plain JSON if nothing comes before it, and otherwise as the
// last event of a stream. If the client goes first, work runs on until its own context ends. It discards box.
func (s *Server) respond(out *reply, r *http.Request, p post, box *outbox, status func(*jsonrpc.Message) int, work func() *jsonrpc.Message) {
	answered := make(chan *jsonrpc.Message, 1)
	p.share()
	s.workers.run(func() {
		answer := work()
		p.release()
		answered <- answer
	})
	defer out.abortIfBroken()
	if out.relay(r.Context(), box, answered, status) || !out.log.hasBegun() {
		box.discard()
		return
	}
	go func(rest *reply) { // The client may come back for the rest.
		defer box.discard()
		for !rest.relay(context.Background(), box, answered, status) {
			rest.err = nil
		}
	}(&reply{log: out.log, streaming: true})
}

// relay writes what comes until the answer has, and reports false if the client or ctx has gone before that.
func (r *reply) relay(ctx context.Context, box *outbox, answered <-chan *jsonrpc.Message, status func(*jsonrpc.Message) int) bool {
	quiet := keepAliveInterval
	if r.isPrimed {
		quiet = primeAfter
	}
	keepAlive := time.NewTimer(quiet)
	defer keepAlive.Stop()
	for ; r.err == nil; r.flush() {
		select {
		case answer := <-answered:
			r.drain(box)
			r.finish(answer, status)
			return true
		case <-box.ready:
			r.drain(box)
		case <-keepAlive.C:
			r.keepAlive()
			keepAlive.Reset(keepAliveInterval)
		case <-ctx.Done():
			return false
		}
	}
	return false
}

func (r *reply) finish(answer *jsonrpc.Message, status func(*jsonrpc.Message) int) {
	switch {
	case answer == nil && r.unsent != nil:
		r.w.WriteHeader(http.StatusAccepted)
	case answer == nil: // The request was cancelled, so the stream just ends.
		r.keepAlive()
	case r.streaming:
		r.event(answer)
	default:
		r.json(status(answer), answer)
	}
	r.log.end()
}
