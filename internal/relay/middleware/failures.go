package middleware

import (
	"context"
	"log/slog"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
)

// Failures says what a host is told of a failure that arose in mcpq, here or in
// a bridge or session further on. A server's own errors pass unchanged.
type Failures struct {
	// Redact, if set, masks credentials.
	Redact func(string) string
	// OperatorsLog is set if the hosts are not the operator's own. It then takes what only the operator may see.
	OperatorsLog *slog.Logger
	// TellsNotRun has a failure say if its request is known not to have run.
	TellsNotRun bool
}

// Middleware gives every request an answer, so nothing outside it sees an error.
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
