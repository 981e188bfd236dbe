package proxy

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/mcpconn"
)

// Bounds on the results that are kept for reuse.
const (
	maxKeptReads = 256
	maxKeptBytes = 64 << 20
)

// sharedReads lets identical resource reads share one request, and reuses a
// result for as long as its ttlMs allows. Any update, and any tool call, ends
// all reuse: either may have changed any resource.
type sharedReads struct {
	mu    sync.Mutex
	reads map[string]*read
	bytes int
}

type read struct {
	done   chan struct{}
	answer *jsonrpc.Message // nil unless others may have it
	expire context.CancelFunc
}

func (s *sharedReads) observe(m *jsonrpc.Message) {
	if m.Method == mcp.ResourceUpdated || m.Method == mcp.ResourcesChanged {
		s.invalidate()
	}
}

func (s *sharedReads) invalidate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, rd := range s.reads {
		if rd.expire != nil {
			rd.expire()
		}
	}
	s.reads = nil
}

func (s *sharedReads) exchange(ctx context.Context, r *relay, x mcpconn.Exchange, forward exchangeFunc) (*jsonrpc.Message, error) {
	var asked atomic.Bool
	related := x.Related
	x.Related = func(m *jsonrpc.Message) {
		s.observe(m) // before the host hears of it, and reads again
		asked.CompareAndSwap(false, m.IsRequest())
		related(m)
	}
	params := x.Request.Params
	if x.Request.Method == mcp.CallTool {
		defer s.invalidate()
	}
	if x.Request.Method != mcp.ReadResource || params.Get("requestState") != nil || params.Get("inputResponses") != nil {
		return forward(ctx, x)
	}
	key := string(mcp.WithoutMeta(params, mcp.MetaProgressToken, mcp.MetaClientInfo, mcp.MetaCapabilities, mcp.MetaLogLevel))
	rd, first := s.join(key)
	if !first {
		return rd.follow(ctx, x, forward)
	}
	answer, err := forward(ctx, x)
	if err == nil && answer.Result.Get("contents") != nil && !asked.Load() {
		rd.answer = answer
	}
	s.finish(r, key, rd, params.Get("uri").Text())
	return answer, err
}

func (s *sharedReads) join(key string) (rd *read, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if rd := s.reads[key]; rd != nil {
		return rd, false
	}
	if s.reads == nil {
		s.reads = map[string]*read{}
	}
	s.reads[key] = &read{done: make(chan struct{})}
	return s.reads[key], true
}

func (rd *read) follow(ctx context.Context, x mcpconn.Exchange, forward exchangeFunc) (*jsonrpc.Message, error) {
	if _, err := wait.On(ctx, rd.done); err != nil {
		return nil, err
	}
	if rd.answer == nil {
		return forward(ctx, x)
	}
	return rd.answer.WithID(x.Request.ID), nil
}

// finish releases the followers, and keeps the result if it may be kept.
func (s *sharedReads) finish(r *relay, key string, rd *read, uri string) {
	defer close(rd.done)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reads[key] != rd {
		return
	}
	var ttl time.Duration
	if rd.answer != nil && len(s.reads) <= maxKeptReads && s.bytes+len(rd.answer.Raw) <= maxKeptBytes {
		ttl = mcp.Milliseconds(rd.answer.Result.Get("ttlMs"))
	}
	if ttl == 0 {
		delete(s.reads, key)
		return
	}
	var fresh context.Context
	fresh, rd.expire = context.WithTimeout(r.life, ttl)
	s.bytes += len(rd.answer.Raw)
	go func() {
		defer s.forget(key, rd)
		s.watch(fresh, r.current(modernEra).conn, uri)
	}()
}

// watch returns when the result is no longer known to be fresh.
func (s *sharedReads) watch(fresh context.Context, conn *mcpconn.Conn, uri string) {
	filter := mcp.Filter{URIs: []string{uri}}.Within(conn.Server().Capabilities)
	if filter.Empty() {
		<-fresh.Done()
		return
	}
	_ = conn.Listen(fresh, mcpconn.Listener{Filter: filter, Ready: func(mcp.Filter) {}, Changed: s.observe})
}

func (s *sharedReads) forget(key string, rd *read) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rd.expire()
	if s.bytes -= len(rd.answer.Raw); s.reads[key] == rd {
		delete(s.reads, key)
	}
}
