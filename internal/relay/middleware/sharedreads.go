package middleware

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

// Limits on the cache of read results.
const (
	maxKeptReads = 256
	maxKeptBytes = 64 << 20
)

// SharedReads merges identical concurrent resource reads into one request, and caches the result for its ttlMs. Any resource
// update or tool call clears the whole cache, since either may have changed any resource. It is safe for concurrent use.
type SharedReads struct {
	// Watch calls changed for each change to a resource until ctx ends. It returns early if it can no longer watch the resource.
	Watch func(ctx context.Context, uri string, changed func(*jsonrpc.Message))

	mu    sync.Mutex
	reads map[string]*read
	bytes int
}

// A read is a resources/read that is in flight or cached. Its result is nil if the response cannot be shared.
type read struct {
	*wait.Attempt[*jsonrpc.Message]
	// expire evicts the result, and is set once the result is cached. SharedReads.mu guards it.
	expire context.CancelFunc
}

// Middleware returns the middleware that merges and caches reads.
func (s *SharedReads) Middleware() relay.Middleware { return relay.OnRequests(s.serve) }

// Observe clears the cache if a message from the server reports a resource change. Call it before forwarding the
// message, since the host may react by reading again.
func (s *SharedReads) Observe(m *jsonrpc.Message) {
	if m.Method == mcp.ResourceUpdated || m.Method == mcp.ResourcesChanged {
		s.Invalidate()
	}
}

// Invalidate clears the cache. Later reads do not join those already in flight.
func (s *SharedReads) Invalidate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.reads {
		if r.expire != nil {
			r.expire()
		}
	}
	s.reads = nil
}

func (s *SharedReads) serve(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
	var asked atomic.Bool
	related := x.Related
	x.Related = func(m *jsonrpc.Message) {
		s.Observe(m)
		asked.CompareAndSwap(false, m.IsRequest())
		related(m)
	}
	params := x.Request.Params
	if x.Request.Method == mcp.CallTool {
		defer s.Invalidate()
	}
	if x.Request.Method != mcp.ReadResource || params.Get("requestState") != nil || params.Get("inputResponses") != nil {
		return next.Exchange(ctx, x)
	}
	// A manifest's command is told who is calling, and may give each caller other contents.
	key := x.Origin.Who().Name + "\x00" + string(mcp.WithoutMeta(params, mcp.MetaProgressToken, mcp.MetaClientInfo, mcp.MetaCapabilities, mcp.MetaLogLevel))
	r, first := s.join(key)
	if !first {
		return r.follow(ctx, x, next)
	}
	answer, err := next.Exchange(ctx, x)
	var shareable *jsonrpc.Message
	if err == nil && answer.Result.Get("contents") != nil && !asked.Load() {
		shareable = answer
	}
	s.keep(key, r, shareable, params.Get("uri").Text())
	r.Finish(shareable, nil)
	return answer, err
}

func (s *SharedReads) join(key string) (r *read, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.reads[key]; r != nil {
		return r, false
	}
	if s.reads == nil {
		s.reads = map[string]*read{}
	}
	s.reads[key] = &read{Attempt: wait.NewAttempt[*jsonrpc.Message]()}
	return s.reads[key], true
}

func (r *read) follow(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
	switch answer, err := r.Wait(ctx); {
	case err != nil:
		return nil, err
	case answer == nil:
		return next.Exchange(ctx, x)
	default:
		return answer.WithID(x.Request.ID), nil
	}
}

// keep caches a finished read for as long as its answer is known to be fresh. If the answer cannot be cached, it removes the read from the table.
func (s *SharedReads) keep(key string, r *read, answer *jsonrpc.Message, uri string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reads[key] != r {
		return
	}
	var ttl time.Duration
	if answer != nil && len(s.reads) <= maxKeptReads && s.bytes+len(answer.Raw) <= maxKeptBytes {
		ttl = mcp.Milliseconds(answer.Result.Get("ttlMs"))
	}
	if ttl == 0 {
		delete(s.reads, key)
		return
	}
	var fresh context.Context
	fresh, r.expire = context.WithTimeout(context.Background(), ttl)
	s.bytes += len(answer.Raw)
	go func() {
		defer s.forget(key, r, len(answer.Raw))
		s.Watch(fresh, uri, s.Observe)
	}()
}

func (s *SharedReads) forget(key string, r *read, size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.expire()
	if s.bytes -= size; s.reads[key] == r {
		delete(s.reads, key)
	}
}
