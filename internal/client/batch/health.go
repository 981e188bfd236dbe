package batch

import (
	"context"
	"fmt"

	"mcpq/internal/base/fault"
	"mcpq/internal/client"
	"mcpq/internal/relay/catalog"
)

// This file stops a batch whose server has gone, so that the remaining lines stay unsent.

// maxUnanswered is how many lines in a row may get no answer.
const maxUnanswered = 3

// noteOutcome takes the error of a line that was sent, and halts the batch if the server seems to be down.
func (b *Batch) noteOutcome(ctx context.Context, err error) {
	kind := client.KindOf(err)
	switch {
	case ctx.Err() != nil:
	case err != nil && b.client.Conn.Err() != nil && !b.client.Retries():
		b.Halt(fmt.Errorf("%w; the remaining lines were not sent", b.client.Conn.Err()))
	case err == nil, kind != fault.Connection && kind != fault.Auth && kind != fault.Timeout:
		b.unanswered.Store(0)
	case b.Tool == "" && b.client.ReachesGroup() && !fault.MayHaveRun(err): // Later lines may be for a member that is still up.
	case b.unanswered.Add(1) < maxUnanswered:
	case kind == fault.Timeout && b.isAlive(ctx):
		b.unanswered.Store(0)
	default:
		b.Halt(kind.Errorf("%d lines in a row got no answer, so the remaining lines were not sent; the last failure: %v", maxUnanswered, err))
	}
}

// isAlive reports whether the server still answers, to distinguish slow calls from a dead server.
func (b *Batch) isAlive(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, b.client.ConnectLimit())
	defer cancel()
	return catalog.Of(b.client.Conn).Check(ctx) == nil
}
