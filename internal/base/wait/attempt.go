package wait

import (
	"context"
	"time"
)

// An Attempt is a future: the outcome of one try at an operation that many goroutines may wait for, such as a connection or a
// login. The goroutine that performs the operation calls Finish once. Any goroutine may use the other methods.
type Attempt[T any] struct {
	done chan struct{}
	// These are set before done is closed.
	value T
	err   error
	ended time.Time
}

// NewAttempt returns an unfinished Attempt. The caller performs the operation and calls Finish.
func NewAttempt[T any]() *Attempt[T] { return &Attempt[T]{done: make(chan struct{})} }

// Start runs try on a new goroutine and returns its Attempt. The goroutine continues even if every waiter gives up.
func Start[T any](try func() (T, error)) *Attempt[T] {
	a := NewAttempt[T]()
	go func() { a.Finish(try()) }()
	return a
}

// Finish records the outcome and wakes all waiters.
func (a *Attempt[T]) Finish(value T, err error) {
	a.value, a.err, a.ended = value, err, time.Now()
	close(a.done)
}

// Done is closed once there is an outcome.
func (a *Attempt[T]) Done() <-chan struct{} { return a.done }

// Wait returns the outcome, or the cause of ctx if ctx ends first.
func (a *Attempt[T]) Wait(ctx context.Context) (value T, err error) {
	if !IsClosed(a.done) {
		if _, err := On(ctx, a.done); err != nil {
			return value, err
		}
	}
	return a.value, a.err
}

// Value returns the result without blocking. It reports false unless the attempt has finished and succeeded.
func (a *Attempt[T]) Value() (value T, ok bool) {
	if !IsClosed(a.done) || a.err != nil {
		return value, false
	}
	return a.value, true
}

// FailedLongerAgoThan reports whether the attempt failed more than d ago. Callers reuse a more recent failure, so that queued requests
// do not each retry and wait for the same error.
func (a *Attempt[T]) FailedLongerAgoThan(d time.Duration) bool {
	return IsClosed(a.done) && a.err != nil && time.Since(a.ended) > d
}
