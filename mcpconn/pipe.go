package mcpconn

import (
	"cmp"
	"context"
	"io"

	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
)

// Pipe is a stdio server that runs in this process.
type Pipe struct {
	Name string
	// Serve reads in without pause, and returns soon after ctx ends.
	Serve func(ctx context.Context, in io.Reader, out io.Writer) error
}

func (p Pipe) String() string { return p.Name }

type pipeLink struct {
	*inbox
	requests *io.PipeWriter
	stop     context.CancelFunc
	stopped  chan struct{}
}

func (p Pipe) dial(ctx context.Context, w wiring) (link, error) {
	serverIn, requests := io.Pipe()
	answers, serverOut := io.Pipe()
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	l := &pipeLink{inbox: newInbox(w), requests: requests, stop: stop, stopped: make(chan struct{})}
	go func() {
		defer close(l.stopped)
		err := cmp.Or(p.Serve(ctx, serverIn, serverOut), ErrClosed)
		_, _ = serverIn.CloseWithError(err), serverOut.CloseWithError(err)
	}()
	go func() { l.end(l.pump(frame.NewReader(answers, w.MaxMessage).Line, l.send)) }()
	return l, nil
}

func (l *pipeLink) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	return l.inbox.exchange(ctx, x, l.send)
}

func (l *pipeLink) send(_ context.Context, m *jsonrpc.Message) error {
	l.trace(true, m)
	line := m.Raw.OneLine()
	_, err := l.requests.Write(append(line[:len(line):len(line)], '\n'))
	return err
}

func (l *pipeLink) transport() Transport { return TransportInProcess }
func (l *pipeLink) transient() bool      { return true }

func (l *pipeLink) close() {
	l.stop()
	<-l.stopped
}
