package batch

import (
	"context"
	"errors"
	"fmt"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/wire/jsonrpc"
)

// This file stops a batch whose server has gone, so that the remaining lines stay unsent.

// maxUnanswered is how many lines in a row may get no answer.
const maxUnanswered = 3

// kindOf looks through the error with which another mcpq's proxy reports its own failure.
func kindOf(err error) fault.Kind {
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok && fault.KindOf(err) == fault.RPC && rpc.Relayed() != nil {
		return rpc.Relayed().Class
	}
	return fault.KindOf(err)
}

// noteOutcome takes that of a line which was sent.
func (b *Batch) noteOutcome(ctx context.Context, err error) {
	kind := kindOf(err)
	switch {
	case ctx.Err() != nil:
	case err != nil && b.client.Conn.Err() != nil:
		b.Halt(fmt.Errorf("%w; the remaining lines were not sent", b.client.Conn.Err()))
	case err == nil, kind != fault.Connection && kind != fault.Auth && kind != fault.Timeout:
		b.unanswered.Store(0)
	case b.Tool == "" && b.client.ReachesGroup() && !fault.MayHaveRun(err): // The next lines may be for a member that lives.
	case b.unanswered.Add(1) < maxUnanswered:
	case kind == fault.Timeout && b.isAlive(ctx):
		b.unanswered.Store(0)
	default:
		b.Halt(kind.Errorf("%d lines in a row got no answer, so the remaining lines were not sent; the last failure: %v", maxUnanswered, err))
	}
}

// isAlive tells a server that is slow at some calls from one that has stopped answering.
func (b *Batch) isAlive(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, b.client.ConnectLimit())
	defer cancel()
	return catalog.Of(b.client.Conn).Check(ctx) == nil
}
