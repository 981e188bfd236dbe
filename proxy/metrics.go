package proxy

import (
	"fmt"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"mcpq/internal/policy"
	"mcpq/internal/wire/bearer"
	"mcpq/internal/wire/jsonrpc"
)

// metrics is safe for concurrent use.
type metrics struct {
	inFlight, refused              atomic.Int64
	results, errors, cancellations atomic.Int64
	nanoseconds, unlogged          atomic.Int64
	tools                          toolMetrics
}

func (m *metrics) count(answer *jsonrpc.Message, took time.Duration) {
	m.nanoseconds.Add(int64(took))
	switch {
	case answer == nil:
		m.cancellations.Add(1)
	case answer.Error != nil:
		m.errors.Add(1)
	default:
		m.results.Add(1)
	}
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) {
	switch isScraper := s.opts.IsScraper; {
	case isScraper != nil && isScraper(r):
		s.writeMetrics(w, r)
	case isScraper != nil && !s.opts.identifiesCallers():
		s.noteRefusal(r, nil, http.StatusUnauthorized)
		bearer.Demand(w)
	default:
		s.admitted(s.writeMetrics)(w, r)
	}
}

func (s *Server) writeMetrics(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	family := func(name, kind, help string, samples ...string) {
		_, _ = fmt.Fprintf(w, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind) // A client that has gone needs no answer.
		for _, sample := range samples {
			_, _ = fmt.Fprintf(w, "%s%s\n", name, sample)
		}
	}
	plain := func(value any) string { return fmt.Sprint(" ", value) }
	outcome := func(name string, count *atomic.Int64) string {
		return fmt.Sprintf(`{outcome=%q} %d`, name, count.Load())
	}
	m := &s.metrics
	family("mcpq_requests_total", "counter", "Requests that were relayed, by outcome.",
		outcome("result", &m.results), outcome("error", &m.errors), outcome("cancelled", &m.cancellations))
	family("mcpq_request_seconds_total", "counter", "Time that those requests took.", plain(time.Duration(m.nanoseconds.Load()).Seconds()))
	family("mcpq_refused_total", "counter", "Requests that the proxy turned down by itself.", plain(m.refused.Load()))
	family("mcpq_upstream_losses_total", "counter", "Children that exited and upstream sessions that were lost.", plain(s.bridge.Losses()))
	family("mcpq_requests_in_flight", "gauge", "Requests being served.", plain(m.inFlight.Load()))
	family("mcpq_held_bytes", "gauge", "Bytes of requests and unread answers that count against the budget.", plain(s.budget.held.Load()))
	family("mcpq_sessions", "gauge", "Open legacy sessions.", plain(s.sessions.count()))
	family("mcpq_access_log_failures_total", "counter", "Lines that could not be written to the access log.", plain(m.unlogged.Load()))
	if rule := callerOf(r).Rule(); !rule.Limits(policy.Tool) { // The labels would reveal tools that are hidden from the caller.
		calls, seconds := m.tools.samples()
		family("mcpq_tool_calls_total", "counter", "Tool calls, by server, tool and outcome.", calls...)
		family("mcpq_tool_call_seconds", "histogram", "Time that those calls took.", seconds...)
	}
	family("go_goroutines", "gauge", "Goroutines that exist.", plain(runtime.NumGoroutine()))
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	family("go_memstats_heap_alloc_bytes", "gauge", "Memory that is allocated on the heap.", plain(memory.HeapAlloc))
}
