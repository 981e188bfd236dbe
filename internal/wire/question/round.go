package question

import "context"

// A Round is one request of a modern call that may take several requests. Between rounds, the protocol gives neither side a way to say that it
// has given up. A Round provides that when both sides are in one process.
type Round struct {
	// Over is closed when the client will make no further round.
	Over <-chan struct{}
	// Withdraw tells the client to stop answering this round's questions, and to send the next round at once.
	Withdraw func()
}

type roundKey struct{}

// WithRound returns the context for the request of a round.
func WithRound(ctx context.Context, r Round) context.Context {
	return context.WithValue(ctx, roundKey{}, r)
}

// RoundOf returns the round of a request whose client is in this process.
func RoundOf(ctx context.Context) (Round, bool) {
	r, ok := ctx.Value(roundKey{}).(Round)
	return r, ok
}
