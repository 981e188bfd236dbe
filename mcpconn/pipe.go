package mcpconn

import (
	"cmp"
	"context"
	"io"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
)

// Pipe is a stdio server that runs in this process.
type Pipe struct {
	Name string
	// Serve must keep reading from in, and must return soon after ctx ends.
	Serve func(ctx context.Context, in io.Reader, out io.Writer) error
}

func (p Pipe) String() string { return p.Name }

// A pipeTransport has one goroutine that runs Serve, and one that reads Serve's output.
type pipeTransport struct {
	*sharedStream
	requests *io.PipeWriter
	stop     context.CancelFunc
	stopped  chan struct{}
}

func (p Pipe) dial(ctx context.Context, hooks transportHooks) (transport, error) {
	if p.Serve == nil {
		return nil, fault.Usage.Errorf("the in-process server has no Serve function")
	}
	serverIn, requests := io.Pipe()
	answers, serverOut := io.Pipe()
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	t := &pipeTransport{sharedStream: newSharedStream(hooks), requests: requests, stop: stop, stopped: make(chan struct{})}
	go func() {
		defer close(t.stopped)
		err := cmp.Or(p.Serve(ctx, serverIn, serverOut), ErrClosed)
		_, _ = serverIn.CloseWithError(err), serverOut.CloseWithError(err) // Closing a pipe cannot fail.
	}()
	go func() { t.end(t.readAll(frame.NewReader(answers, hooks.MaxMessage).Line, t.send)) }()
	return t, nil
}

func (t *pipeTransport) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	return t.sharedStream.exchange(ctx, x, t.send)
}

func (t *pipeTransport) send(_ context.Context, m *jsonrpc.Message) error {
	t.trace(true, m)
	line := m.Raw.OneLine()
	_, err := t.requests.Write(append(line[:len(line):len(line)], '\n'))
	return err
}

func (t *pipeTransport) kind() Transport { return TransportInProcess }
func (t *pipeTransport) transient() bool { return true }

func (t *pipeTransport) close() {
	t.stop()
	<-t.stopped
}
