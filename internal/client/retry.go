package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// This file implements --retry.

// Retry says how many times a failed request is retried. The zero value never retries.
type Retry struct {
	Times int
	// Idempotent allows retrying a call that may have run, regardless of the tool's annotations.
	Idempotent bool
}

// pause returns the delay after an attempt. It doubles from 250 ms up to 30 s.
func pause(attempt int) time.Duration {
	const first, longest = 250 * time.Millisecond, 30 * time.Second
	return min(first<<min(attempt, 10), longest)
}

// do calls try, and retries it after a temporary failure. If the failed attempt may have run, it retries only if isHarmless is set.
func (r Retry) do(ctx context.Context, streams *output.Streams, isHarmless bool, try func() error) error {
	hasBegun := false
	for attempt := 0; ; attempt++ {
		err := try()
		if hasBegun && err != nil {
			err = fault.Begun(err)
		}
		if err == nil || attempt == r.Times || ctx.Err() != nil || !isRetryable(err) {
			return err
		}
		if hasBegun = fault.MayHaveRun(err); hasBegun && !isHarmless {
			streams.Notef("not retried: the call may have run, and the tool is not marked read-only or idempotent; if it is safe to repeat, add --idempotent")
			return err
		}
		streams.Notef("attempt %d of %d failed: %.200s; trying again in %s", attempt+1, r.Times+1, output.OneLine(streams.Secrets.Redact(err.Error())), units.FormatDuration(pause(attempt)))
		if ended := wait.For(ctx, pause(attempt)); ended != nil {
			return &pauseError{ended: ended, last: err}
		}
	}
}

// A pauseError is a timeout or an interrupt between two attempts, when no request is in flight.
type pauseError struct{ ended, last error }

func (e *pauseError) Error() string {
	return fmt.Sprintf("%v; the last attempt failed: %v", e.ended, e.last)
}
func (e *pauseError) Unwrap() error { return e.ended }

// LastAttempt returns the failure of the last attempt if err ended the pause after it. Otherwise it returns err.
func LastAttempt(err error) error {
	if paused, ok := errors.AsType[*pauseError](err); ok {
		return paused.last
	}
	return err
}

// isRetryable reports whether a failure may be temporary. A request that the server rejects as malformed is never worth retrying.
func isRetryable(err error) bool {
	rpc, isRPC := errors.AsType[*jsonrpc.Error](err)
	switch kind := KindOf(err); {
	case kind == fault.RPC && isRPC:
		return !slices.Contains([]int{jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound, jsonrpc.CodeInvalidParams}, rpc.Code)
	default:
		return kind == fault.Failed || kind == fault.Connection
	}
}

// KindOf is like fault.KindOf, but if another mcpq's proxy reports its own failure as a JSON-RPC error, it returns the kind of that failure.
func KindOf(err error) fault.Kind {
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok && fault.KindOf(err) == fault.RPC && rpc.Relayed() != nil {
		return rpc.Relayed().Class
	}
	return fault.KindOf(err)
}

// Retrying calls send until it succeeds or Options.Retry forbids another attempt, and returns the last outcome.
// Tool is the definition of the tool that send calls, if it calls one.
func (c *Client) Retrying(ctx context.Context, method string, tool rawjson.Value, send func() (rawjson.Value, error)) (result rawjson.Value, err error) {
	if !c.Retries() {
		return send()
	}
	var toolFailure error
	err = c.opts.Retry.do(ctx, c.opts.Streams, c.opts.Retry.Idempotent || mcp.IsRepeatable(method) || mcp.IsIdempotent(tool), func() (err error) {
		if result, err = send(); err != nil {
			return err
		}
		toolFailure = output.ToolFailure(result)
		return toolFailure
	})
	if err != nil && !errors.Is(err, toolFailure) { // A tool's failure is a result like any other.
		return nil, err
	}
	return result, nil
}

// Retries reports whether a failed request may be made again, and a lost server started again.
func (c *Client) Retries() bool { return c.opts.Retry.Times > 0 }
