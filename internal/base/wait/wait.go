// Package wait provides synchronization helpers, such as sleeps, futures, counters and locks, whose waits a context can cancel.
package wait

import (
	"context"
	"time"
)

// For sleeps for d. If ctx ends first, it returns the cause of ctx.
func For(ctx context.Context, d time.Duration) error {
	_, err := On(ctx, time.After(d))
	return err
}

// On receives from c. If ctx ends first, it returns the cause of ctx.
func On[T any](ctx context.Context, c <-chan T) (value T, err error) {
	select {
	case value = <-c:
		return value, nil
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

// IsClosed reports whether c is closed. It is only for channels on which nothing is ever sent.
func IsClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Send sends value on c. If ctx ends first, it returns the cause of ctx.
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

// Lock is a mutex whose wait can be cancelled. Create one with NewLock.
type Lock chan struct{}

// NewLock returns an unlocked Lock.
func NewLock() Lock { return make(Lock, 1) }

// Acquire takes the lock. If ctx ends first, it returns the cause of ctx.
func (l Lock) Acquire(ctx context.Context) error {
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Release unlocks the lock.
func (l Lock) Release() { <-l }
