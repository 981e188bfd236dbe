// Package wait holds the ways of waiting that a context can cut short.
package wait

import (
	"context"
	"time"
)

// For waits for d, or returns why ctx ended first.
func For(ctx context.Context, d time.Duration) error {
	_, err := On(ctx, time.After(d))
	return err
}

// On receives from c, or returns why ctx ended first.
func On[T any](ctx context.Context, c <-chan T) (value T, err error) {
	select {
	case value = <-c:
		return value, nil
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

// IsClosed reports whether a channel that is only ever closed has been.
func IsClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Send sends on c, or returns why ctx ended first.
func Send[T any](ctx context.Context, c chan<- T, value T) error {
	select {
	case c <- value:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Do calls a function that cannot be cancelled, such as a read from a
// terminal, and abandons it if ctx ends first.
func Do[T any](ctx context.Context, f func() (T, error)) (T, error) {
	return Start(f).Wait(ctx)
}

// Backoff returns the pause before retry number attempt, counted from 0.
func Backoff(attempt int) time.Duration {
	const first, longest = 50 * time.Millisecond, 2 * time.Second
	return min(first<<min(attempt, 10), longest)
}

// Lock is a mutex for which the wait can be given up. Make one with NewLock.
type Lock chan struct{}

// NewLock returns an unlocked Lock.
func NewLock() Lock { return make(Lock, 1) }

// Acquire takes the lock, or returns why ctx ended first.
func (l Lock) Acquire(ctx context.Context) error {
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Release gives the lock up.
func (l Lock) Release() { <-l }
