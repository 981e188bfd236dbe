package wait

import (
	"context"
	"time"
)

// An Attempt is one try at something that many may be waiting for, such as a
// connection or a login. Whoever makes it calls Finish once. Any goroutine may
// use the other methods.
type Attempt[T any] struct {
	done chan struct{}
	// These are set before done is closed.
	value T
	err   error
	ended time.Time
}

// NewAttempt returns an Attempt that the caller carries out.
func NewAttempt[T any]() *Attempt[T] { return &Attempt[T]{done: make(chan struct{})} }

// Start carries an Attempt out on a goroutine of its own, so it goes on if those who wait give up.
func Start[T any](try func() (T, error)) *Attempt[T] {
	a := NewAttempt[T]()
	go func() { a.Finish(try()) }()
	return a
}

// Finish gives the outcome to all who wait for it.
func (a *Attempt[T]) Finish(value T, err error) {
	a.value, a.err, a.ended = value, err, time.Now()
	close(a.done)
}

// Done is closed once there is an outcome.
func (a *Attempt[T]) Done() <-chan struct{} { return a.done }

// Wait returns the outcome, or why ctx ended first.
func (a *Attempt[T]) Wait(ctx context.Context) (value T, err error) {
	if !IsClosed(a.done) {
		if _, err := On(ctx, a.done); err != nil {
			return value, err
		}
	}
	return a.value, a.err
}

// Value returns the outcome, if that is here and is a success.
func (a *Attempt[T]) Value() (value T, ok bool) {
	if !IsClosed(a.done) || a.err != nil {
		return value, false
	}
	return a.value, true
}

// FailedBefore reports a failure that is more than d old. Until then, it spares
// each of a queue of requests the same wait for the same failure.
func (a *Attempt[T]) FailedBefore(d time.Duration) bool {
	return IsClosed(a.done) && a.err != nil && time.Since(a.ended) > d
}
