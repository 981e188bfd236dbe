package proxy

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"

	"mcpq/internal/relay"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// A refusal is the error for a request that the proxy rejects itself, without forwarding it.
type refusal struct {
	status int
	err    *jsonrpc.Error
	// wait, if set, is how long the client should wait before it retries.
	wait time.Duration
}

func (r *refusal) Error() string { return r.err.Message }

func refusef(status int, format string, args ...any) error {
	return &refusal{status: status, err: jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, format, args...)}
}

// refuse responds with err's HTTP status and a JSON-RPC error. The request argument may be nil.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request, request *jsonrpc.Message, err error) {
	s.log.Debug("refused a request", "reason", err)
	answered := cmp.Or(request, new(jsonrpc.Message))
	answer := relay.Failure(answered, err)
	status, wait := max(modernStatus(answer), http.StatusBadRequest), time.Second
	if own, ok := errors.AsType[*refusal](err); ok {
		answer, status, wait = relay.Failure(answered, own.err), own.status, max(own.wait, wait)
	}
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set(mcp.HeaderNotRun, "true")
		w.Header().Set("Retry-After", strconv.FormatFloat(math.Ceil(wait.Seconds()), 'f', 0, 64))
	}
	s.noteRefusal(r, request, status)
	(&reply{w: w, trace: s.trace}).json(status, answer)
}

// noteRefusal records a refusal in the metrics and the access log. If request is nil, the HTTP method and path are logged instead.
func (s *Server) noteRefusal(r *http.Request, request *jsonrpc.Message, status int) {
	s.metrics.refused.Add(1)
	if request == nil {
		request = withTraceparent(r, jsonrpc.NewRequest(rawjson.Int(0), r.Method+" "+r.URL.Path, nil))
	}
	s.bridge.RecordStatus(callerOf(r), request, status)
}
