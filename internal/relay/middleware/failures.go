package middleware

import (
	"context"
	"log/slog"

	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/mcpconn"
)

// Failures says what a host is told of a failure that arose in mcpq, here or in
// a bridge or session further on. A server's own errors pass unchanged.
type Failures struct {
	// Redact, if set, masks credentials.
	Redact func(string) string
	// StderrLog, if set, takes what a dead child last wrote, in place of the host.
	StderrLog *slog.Logger
}

// Middleware gives every request an answer, so nothing outside it sees an error.
func (f Failures) Middleware() relay.Middleware {
	return relay.OnRequests(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		answer, err := next.Exchange(ctx, x)
		if err != nil {
			answer = relay.Failure(x.Request, err)
		}
		if answer.Error != nil {
			if failure := jsonrpc.DecodeError(answer.Error).Relayed(); failure != nil {
				answer = answer.WithError(answer.Error.WithText("message", f.withoutSecrets(failure.Error())))
			}
		}
		return answer, nil
	})
}

func (f Failures) withoutSecrets(message string) string {
	if rest, cut := mcpconn.WithoutStderr(message); cut && f.StderrLog != nil {
		f.StderrLog.Error("a request failed", "error", message)
		message = rest + "; the proxy's log has its stderr"
	}
	if f.Redact != nil {
		return f.Redact(message)
	}
	return message
}
