package middleware

import (
	"context"
	"log/slog"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
)

// Failures controls what a host is told about a failure that arose in mcpq, whether in this process or in an
// upstream bridge or session. A server's own errors pass through unchanged.
type Failures struct {
	// Redact, if set, masks credentials.
	Redact func(string) string
	// OperatorsLog is set if the hosts belong to someone other than the operator. Private details then go to this log instead of to the host.
	OperatorsLog *slog.Logger
	// TellsNotRun makes an error response say when its request is known not to have run.
	TellsNotRun bool
}

// Middleware turns every failed request into an error response, so outer layers never see a Go error for a request.
func (f Failures) Middleware() relay.Middleware {
	return relay.OnRequests(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		answer, err := next.Exchange(ctx, x)
		if err != nil {
			answer = relay.Failure(x.Request, err)
		}
		if answer.Error == nil {
			return answer, nil
		}
		if failure := jsonrpc.DecodeError(answer.Error).Relayed(); failure != nil {
			failure.NotRun = f.TellsNotRun && !fault.MayHaveRun(err)
			answer = answer.WithError(jsonrpc.EncodeError(jsonrpc.FailureError(f.forHost(*failure))))
		}
		return answer, nil
	})
}

func (f Failures) forHost(failure fault.Failure) *fault.Failure {
	if failure.Public != "" && failure.Public != failure.Message && f.OperatorsLog != nil {
		f.OperatorsLog.Error("a request failed", "error", failure.Message)
		failure.Message, failure.Public = failure.Public+"; ask the operator, since the proxy's log has the details", ""
	}
	if f.Redact != nil {
		failure.Message, failure.Public = f.Redact(failure.Message), f.Redact(failure.Public)
	}
	return &failure
}
