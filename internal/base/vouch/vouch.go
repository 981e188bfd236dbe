// Package vouch lets whoever asks for something learn for how long the answer stays true.
package vouch

import (
	"context"
	"sync"
)

// A Promise is what has been said of one answer. It is safe for concurrent use.
type Promise struct {
	mu      sync.Mutex
	isGiven bool
	terms   []func() bool
}

type key struct{}

// Ask returns the context to make a request in, and the Promise that comes with its answer.
func Ask(ctx context.Context) (context.Context, *Promise) {
	p := new(Promise)
	return context.WithValue(ctx, key{}, p), p
}

// Give is for the source of an answer, which is true until holds returns false. Holds must be quick.
func Give(ctx context.Context, holds func() bool) { add(ctx, holds, true) }

// Limit is for whatever passes an answer on. It adds a term to the source's promise, if that gives one.
func Limit(ctx context.Context, holds func() bool) { add(ctx, holds, false) }

// Withhold sees to it that the request has to be made again.
func Withhold(ctx context.Context) { Limit(ctx, func() bool { return false }) }

func add(ctx context.Context, holds func() bool, gives bool) {
	if p, isAsked := ctx.Value(key{}).(*Promise); isAsked {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.terms, p.isGiven = append(p.terms, holds), p.isGiven || gives
	}
}

// Holds reports whether the answer is known to be true still. A nil Promise never holds.
func (p *Promise) Holds() bool {
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, holds := range p.terms {
		if !holds() {
			return false
		}
	}
	return p.isGiven
}
