package proxy

import (
	"errors"
	"net/http"

	"mcpq/internal/relay"

	"mcpq/internal/wire/jsonrpc"
)

// A refusal is a request that the face turns down by itself.
type refusal struct {
	status int
	err    *jsonrpc.Error
}

func (r *refusal) Error() string { return r.err.Message }

func refusef(status int, format string, args ...any) error {
	return &refusal{status, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, format, args...)}
}

// refuse answers with err's status and a JSON-RPC error. Request may be nil.
func (s *Server) refuse(w http.ResponseWriter, request *jsonrpc.Message, err error) {
	s.metrics.refused.Add(1)
	s.log.Debug("refused a request", "reason", err)
	if request == nil {
		request = new(jsonrpc.Message)
	}
	answer := relay.Failure(request, err)
	status := max(modernStatus(answer), http.StatusBadRequest)
	if r, ok := errors.AsType[*refusal](err); ok {
		answer, status = relay.Failure(request, r.err), r.status
	}
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	(&reply{w: w, trace: s.trace}).json(status, answer)
}
