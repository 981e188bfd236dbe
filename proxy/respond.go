package proxy

import (
	"context"
	"net/http"
	"strings"
	"time"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/sse"
)

// primeAfter is how long a request may be silent before a priming event is sent, which gives the client an id to resume from.
const primeAfter = time.Second

// acceptsStream reports whether a client can read an event stream. That is assumed if there is no Accept header.
func acceptsStream(r *http.Request) bool {
	accepted := strings.ToLower(strings.Join(r.Header.Values("Accept"), ","))
	return accepted == "" || strings.Contains(accepted, sse.MediaType) || strings.Contains(accepted, "/*") && !strings.Contains(accepted, "application/json")
}

// respond runs work and writes its answer. The answer is plain JSON if no message precedes it, and otherwise the last event of a
// stream. If the client disconnects first, work continues until its own context ends. respond discards box when it is done with it.
func (s *Server) respond(out *reply, r *http.Request, p post, box *outbox, status func(*jsonrpc.Message) int, work func() *jsonrpc.Message) {
	answered := make(chan *jsonrpc.Message, 1)
	p.retain()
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
	go func(rest *reply) { // Keep storing events, because the client may resume the stream.
		defer box.discard()
		for !rest.relay(context.Background(), box, answered, status) {
			rest.err = nil
		}
	}(&reply{log: out.log, streaming: true})
}

// relay writes the messages from box and then the answer. It returns false if the stream breaks or ctx ends before the answer arrives.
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
