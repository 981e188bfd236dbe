package wait

// An Outlet hands values to a receiver one at a time, and never to one that has
// been replaced. It guards nothing but that order, so a receiver that blocks
// holds up only the values behind it. Any goroutine may use it, but not from
// within the receiver.
type Outlet[T any] struct {
	// receiver holds the current one, except while that is being called.
	receiver chan func(T)
}

// NewOutlet returns an Outlet to receive, which may be nil for nobody.
func NewOutlet[T any](receive func(T)) Outlet[T] {
	o := Outlet[T]{make(chan func(T), 1)}
	o.receiver <- receive
	return o
}

// Send reports whether there was a receiver.
func (o Outlet[T]) Send(value T) bool {
	receive := <-o.receiver
	defer func() { o.receiver <- receive }()
	if receive != nil {
		receive(value)
	}
	return receive != nil
}

// Replace returns once the old receiver has returned for the last time.
func (o Outlet[T]) Replace(receive func(T)) {
	<-o.receiver
	o.receiver <- receive
}
