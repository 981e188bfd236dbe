package proxy

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/sse"
)

const (
	// stallTimeout is how long a client may take to read each writeChunk bytes.
	stallTimeout = 30 * time.Second
	writeChunk   = 256 << 10
	// shortStallTimeout replaces stallTimeout while unread answers are blocking other requests.
	shortStallTimeout = 3 * time.Second
)

// A reply is an HTTP response. It is plain JSON if it carries only the answer, and otherwise becomes an event
// stream. Only one goroutine uses it. After a write error, which is stored in err, it writes nothing more.
type reply struct {
	// w is nil once the client has disconnected. Events then go only to log.
	w         http.ResponseWriter
	trace     tracer
	streaming bool
	err       error
	// log, if set, stores the events so that the client can resume the stream. If isPrimed is set, the
	// stream begins with a priming event, which has only an id.
	log      *streamLog
	isPrimed bool
	// unsent is set if the client accepts only JSON. It receives the messages that would have been sent as events.
	unsent func(*jsonrpc.Message)
	// holdsOthersUp, if set, reports whether unread answers keep other requests waiting.
	holdsOthersUp func() bool
}

func (s *Server) newReply(w http.ResponseWriter) *reply {
	return &reply{w: w, trace: s.trace, holdsOthersUp: func() bool { return s.budget.answers.IsFull() && s.unanswered.Load() > 0 }}
}

func (r *reply) startStream() {
	if !r.streaming {
		r.streaming = true
		header := r.w.Header()
		header.Set("Content-Type", sse.MediaType)
		header.Set("Cache-Control", "no-cache")
		header.Set("X-Accel-Buffering", "no")
		if r.isPrimed {
			r.write([]byte("id: " + r.log.add(nil) + "\nretry: 1000\ndata:\n\n"))
		}
	}
}

// drain sends what is in an outbox.
func (r *reply) drain(box *outbox) {
	messages, overflowed := box.take()
	for i, m := range messages {
		r.event(m)
		box.count(m, -1)
		messages[i] = nil
	}
	if overflowed && r.err == nil && r.unsent == nil {
		r.log.lose()
		r.flush()
		r.err = io.ErrShortWrite
	}
}

func (r *reply) event(m *jsonrpc.Message) {
	if r.unsent != nil {
		r.unsent(m)
		return
	}
	r.startStream()
	r.send(r.log.add(m), m)
}

// send writes an event, whose id may be empty.
func (r *reply) send(id string, m *jsonrpc.Message) {
	r.trace.note(true, m.Raw)
	parts := sse.Encode("message", m.Raw)
	if id != "" {
		parts[0] = append([]byte("id: "+id+"\n"), parts[0]...)
	}
	r.write(parts...)
}

func (r *reply) keepAlive() {
	if r.unsent == nil {
		r.startStream()
		r.write([]byte(sse.KeepAlive))
	}
}

func (r *reply) write(parts ...[]byte) {
	if r.w == nil {
		return
	}
	control := http.NewResponseController(r.w)
	for i, part := range parts {
		for chunk := range slices.Chunk(part, writeChunk) {
			if r.err == nil && (i == 0 || len(part) > writeChunk) {
				r.err = control.SetWriteDeadline(time.Now().Add(stallTimeout))
			}
			if r.err == nil {
				r.writeChunk(chunk, control)
			}
		}
	}
}

func (r *reply) writeChunk(chunk []byte, control *http.ResponseController) {
	const alwaysBuffered = 1 << 10
	if len(chunk) < alwaysBuffered || r.holdsOthersUp == nil {
		_, r.err = r.w.Write(chunk)
		return
	}
	writing, written := context.WithCancel(context.Background())
	watched := make(chan struct{})
	watch := time.AfterFunc(shortStallTimeout, func() {
		defer close(watched)
		for !r.holdsOthersUp() {
			if wait.For(writing, shortStallTimeout) != nil {
				return
			}
		}
		_ = control.SetWriteDeadline(time.Now()) // If this fails, stallTimeout still holds.
	})
	_, r.err = r.w.Write(chunk)
	if written(); !watch.Stop() {
		<-watched
	}
}

func (r *reply) flush() {
	if r.streaming && r.err == nil && r.w != nil {
		r.err = http.NewResponseController(r.w).Flush()
	}
}

// json sends the whole response.
func (r *reply) json(status int, m *jsonrpc.Message) {
	r.trace.note(true, m.Raw)
	header := r.w.Header()
	header["Content-Type"] = []string{"application/json"}
	header["Content-Length"] = []string{strconv.Itoa(len(m.Raw))}
	r.w.WriteHeader(status)
	// The last byte stays in net/http's buffer until the handler has returned. The request therefore no
	// longer counts against the limits by the time its client can send another.
	r.write(m.Raw[:len(m.Raw)-1], m.Raw[len(m.Raw)-1:])
}

// abortIfBroken makes sure that a stream that was cut short does not look complete.
func (r *reply) abortIfBroken() {
	if r.err != nil {
		panic(http.ErrAbortHandler)
	}
}
