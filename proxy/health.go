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
	// healthCacheTime is how long the result of a check is cached. Probes need no login, and must not be able to overload the upstream server.
	healthCacheTime = 250 * time.Millisecond
)

// health caches the result of the last check. The checking lock guards the other fields, and is held during a check.
type health struct {
	checking wait.Lock
	checked  time.Time
	err      error
}

// serveHealth answers a health probe. The endpoint is unauthenticated, so the reason for a failure goes only to the log.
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
	if time.Since(h.checked) > healthCacheTime {
		ctx, cancel := context.WithTimeout(s.serving, healthTimeout)
		defer cancel()
		h.err = s.bridge.Check(ctx)
		h.checked = time.Now()
	}
	return h.err
}
