package middleware

import (
	"context"
	"log/slog"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// Failures controls what a host is told about a failure that arose in mcpq, whether in this process or in an
// upstream bridge or session. A server's own errors pass through unchanged, unless they would show a credential to someone other
// than the operator.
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
		isMasked := f.OperatorsLog != nil && f.Redact != nil
		if answer.Error == nil {
			if isMasked && reportsFailure(x.Request.Method, answer.Result) {
				answer = answer.WithResult(f.masked(answer.Result))
			}
			return answer, nil
		}
		if failure := jsonrpc.DecodeError(answer.Error).Relayed(); failure != nil {
			failure.NotRun = f.TellsNotRun && !fault.MayHaveRun(err)
			answer = answer.WithError(jsonrpc.EncodeError(jsonrpc.FailureError(f.forHost(*failure))))
		} else if isMasked {
			answer = answer.WithError(f.masked(answer.Error))
		}
		return answer, nil
	})
}

// reportsFailure reports whether a result is that of a tool or a task that has failed.
func reportsFailure(method string, result rawjson.Value) bool {
	if method == mcp.GetTask {
		return result.Get("status").Is(mcp.TaskFailed) || result.Get("result", "isError").True()
	}
	return result.Get("isError").True()
}

// masked masks the credentials in a value's strings. It leaves numbers alone, so that an error keeps its code.
func (f Failures) masked(value rawjson.Value) rawjson.Value {
	return value.MapScalars(func(scalar rawjson.Value) rawjson.Value {
		text := scalar.Text()
		if masked := f.Redact(text); masked != text {
			return rawjson.QuoteBytes(masked)
		}
		return scalar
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
