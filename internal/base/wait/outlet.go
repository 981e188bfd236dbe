package wait

// An Outlet delivers values to a callback, the receiver, one at a time. It never calls a receiver that has been replaced. Its
// lock protects no other state, so a receiver that blocks delays only later calls on the Outlet. It is safe for concurrent use,
// but the receiver must not call the Outlet's methods.
type Outlet[T any] struct {
	// receiver holds the current callback. It also acts as a lock, because it is empty while the callback runs.
	receiver chan func(T)
}

// NewOutlet returns an Outlet that delivers to receive. If receive is nil, values are dropped.
func NewOutlet[T any](receive func(T)) Outlet[T] {
	o := Outlet[T]{make(chan func(T), 1)}
	o.receiver <- receive
	return o
}

// Send passes value to the receiver, and reports whether there was one.
func (o Outlet[T]) Send(value T) bool {
	receive := <-o.receiver
	defer func() { o.receiver <- receive }()
	if receive != nil {
		receive(value)
	}
	return receive != nil
}

// Replace installs a new receiver. It first waits for any running call of the old one to return.
func (o Outlet[T]) Replace(receive func(T)) {
	<-o.receiver
	o.receiver <- receive
}
