package proxy

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"mcpq/internal/jsonrpc"
	"mcpq/internal/mcp"
	"mcpq/internal/sse"
)

const (
	// maxBacklog is how much may wait for one slow reader, answers aside.
	maxBacklog = 4 << 20

	// stallTimeout is how long a reader may take over each writeChunk.
	stallTimeout = 30 * time.Second
	writeChunk   = 256 << 10
)

// An outbox stands between a server's connection and one client's stream, so
// that a slow client holds up nobody else. Past maxBacklog it drops progress
// and logs; if anything else does not fit, the stream is broken off.
type outbox struct {
	ready chan struct{}

	mu         sync.Mutex
	queue      []*jsonrpc.Message
	size, news int // bytes in all, and in messages that are not answers
	overflowed bool
}

func newOutbox() *outbox { return &outbox{ready: make(chan struct{}, 1)} }

func (o *outbox) push(m *jsonrpc.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case m.IsResponse():
	case o.news < maxBacklog:
		o.news += len(m.Raw)
	case m.Method == mcp.Progress || m.Method == mcp.Log:
		return
	default:
		o.overflowed = true
		return
	}
	o.queue, o.size = append(o.queue, m), o.size+len(m.Raw)
	select {
	case o.ready <- struct{}{}:
	default:
	}
}

func (o *outbox) take() (messages []*jsonrpc.Message, overflowed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	messages, overflowed = o.queue, o.overflowed
	o.queue, o.size, o.news, o.overflowed = nil, 0, 0, false
	return messages, overflowed
}

func (o *outbox) takeRequests() (requests []*jsonrpc.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = slices.DeleteFunc(o.queue, func(m *jsonrpc.Message) bool {
		if m.IsRequest() {
			requests, o.size, o.news = append(requests, m), o.size-len(m.Raw), o.news-len(m.Raw)
		}
		return m.IsRequest()
	})
	return requests
}

func (o *outbox) full() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.size >= maxBacklog
}

// A reply is an HTTP response that becomes an event stream once it has more to
// say than one answer. It is used by one goroutine, and remembers a failure.
type reply struct {
	w         http.ResponseWriter
	streaming bool
	err       error
}

func (r *reply) startStream() {
	if !r.streaming {
		r.streaming = true
		header := r.w.Header()
		header.Set("Content-Type", sse.MediaType)
		header.Set("Cache-Control", "no-cache")
		header.Set("X-Accel-Buffering", "no")
	}
}

// drain sends what is in an outbox.
func (r *reply) drain(box *outbox) {
	messages, overflowed := box.take()
	for _, m := range messages {
		r.event(m)
	}
	if overflowed && r.err == nil {
		r.flush()
		r.err = io.ErrShortWrite
	}
}

func (r *reply) event(m *jsonrpc.Message) {
	r.startStream()
	r.write(sse.Encode("message", m.Raw)...)
}

func (r *reply) keepAlive() {
	r.startStream()
	r.write([]byte(sse.KeepAlive))
}

func (r *reply) write(parts ...[]byte) {
	control := http.NewResponseController(r.w)
	for i, part := range parts {
		for chunk := range slices.Chunk(part, writeChunk) {
			if r.err == nil && (i == 0 || len(part) > writeChunk) {
				r.err = control.SetWriteDeadline(time.Now().Add(stallTimeout))
			}
			if r.err == nil {
				_, r.err = r.w.Write(chunk)
			}
		}
	}
}

func (r *reply) flush() {
	if r.streaming && r.err == nil {
		r.err = http.NewResponseController(r.w).Flush()
	}
}

// json sends the whole response.
func (r *reply) json(status int, m *jsonrpc.Message) {
	header := r.w.Header()
	header["Content-Type"] = []string{"application/json"}
	header["Content-Length"] = []string{strconv.Itoa(len(m.Raw))}
	r.w.WriteHeader(status)
	r.write(m.Raw)
}

// abortIfBroken makes sure that a stream that was cut short does not look complete.
func (r *reply) abortIfBroken() {
	if r.err != nil {
		panic(http.ErrAbortHandler)
	}
}
