package bridge

// This file makes sure that every request gets exactly one access log entry, whichever layer answers it.

import (
	"context"
	"errors"
	"time"

	"mcpq/internal/relay"
	"mcpq/internal/relay/access"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

func (b *Bridge) beginRecord(ctx context.Context, who caller.Caller, m *jsonrpc.Message) (_ context.Context, end func(answer *jsonrpc.Message)) {
	if !m.IsRequest() && !mcp.IsInvocation(m.Method) { // A server might run a call that comes as a notification.
		return ctx, func(*jsonrpc.Message) {}
	}
	entry := access.Begin(who, m)
	ctx, notes := access.WithNotes(ctx)
	return ctx, func(answer *jsonrpc.Message) {
		entry.Outcome, entry.Took = access.OutcomeOf(answer), time.Since(entry.Time)
		switch cause := context.Cause(ctx); {
		case !m.IsRequest():
			entry.Outcome = access.Failed
		case entry.Outcome == access.OK || entry.Outcome == access.ToolError:
		case errors.Is(cause, caller.ErrLockedOut):
			entry.Outcome = access.Denied
		case errors.Is(cause, context.Canceled): // The host has hung up.
			entry.Outcome = access.Cancelled
		}
		notes.AddTo(&entry)
		b.record(entry)
	}
}

func (b *Bridge) record(entry access.Entry) {
	if entry.Server == "" {
		entry.Server = b.opts.Name
	}
	if redact := b.opts.Failures.Redact; redact != nil {
		entry.Method, entry.Name = redact(entry.Method), redact(entry.Name)
	}
	entry.Method, entry.Name = access.Short(entry.Method), access.Short(entry.Name)
	b.opts.Record(entry)
}

// Refuse returns the error response for a request that is rejected before it is served, and logs the request.
func (b *Bridge) Refuse(who caller.Caller, request *jsonrpc.Message, err error) *jsonrpc.Message {
	answer := relay.Failure(request, err)
	if b.opts.Record != nil {
		entry := access.Begin(who, request)
		entry.Outcome = access.OutcomeOf(answer)
		b.record(entry)
	}
	return answer
}

// RecordStatus logs a request that the HTTP layer has rejected with a status code.
func (b *Bridge) RecordStatus(who caller.Caller, request *jsonrpc.Message, status int) {
	entry := access.Begin(who, request)
	entry.Outcome, entry.Status = access.OutcomeOfStatus(status), status
	b.record(entry)
}
