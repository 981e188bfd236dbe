package proxy

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"mcpq/internal/base/wait"
)

const (
	healthTimeout = 3 * time.Second
	// healthMemory keeps probes, which need no login, from loading the server.
	healthMemory = 250 * time.Millisecond
)

// health is the outcome of the last check. Checking guards it, and is held during a check.
type health struct {
	checking wait.Lock
	checked  time.Time
	err      error
}

// serveHealth gives no reason, since anybody may ask. The log has it.
func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	if err := s.checkHealth(r.Context()); err != nil {
		s.log.Warn("health check failed", "error", err)
		http.Error(w, "the upstream server is unavailable", http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok") // A client that has gone needs no answer.
}

func (s *Server) checkHealth(ctx context.Context) error {
	h := &s.health
	if err := h.checking.Acquire(ctx); err != nil {
		return err
	}
	defer h.checking.Release()
	if time.Since(h.checked) > healthMemory {
		ctx, cancel := context.WithTimeout(s.serving, healthTimeout)
		defer cancel()
		h.err = s.bridge.Check(ctx)
		h.checked = time.Now()
	}
	return h.err
}
