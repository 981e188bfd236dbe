package mcpconn

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/system/child"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

const (
	// exitGrace is how long a server has to exit once its input is closed.
	exitGrace = 500 * time.Millisecond

	// helperGrace is how long what a server started may go on writing its output,
	// as a tee does, after the server itself has exited.
	helperGrace = time.Second

	// drainGrace bounds the wait for the end of something whose outcome is known.
	drainGrace = 200 * time.Millisecond
)

// Command is a server that is started, without a shell, and spoken to on its
// standard input and output.
type Command struct {
	Argv []string
	Env  []string // added to this process's environment
	Dir  string
}

func (c Command) String() string { return c.Argv[0] }

const stderrHeading = "; its stderr ended with:"

// WithoutStderr returns the message of a failure without what it quotes of a
// server's standard error, which is not for everyone who may call the server.
func WithoutStderr(message string) (rest string, cut bool) {
	rest, _, cut = strings.Cut(message, stderrHeading)
	return rest, cut
}

// exitError reports that a Command's process ended.
type exitError struct {
	name   string
	status error
	stderr string
}

func (e *exitError) Error() string {
	status := "exit status 0"
	if e.status != nil {
		status = e.status.Error()
	}
	message := fmt.Sprintf("server %s exited (%s)", e.name, status)
	if e.stderr != "" {
		message += stderrHeading + "\n  " + strings.ReplaceAll(e.stderr, "\n", "\n  ")
	}
	return message
}

// A stdioLink has three goroutines: write, read and awaitExit. Each closes its
// channel below when that part is over.
type stdioLink struct {
	*inbox
	name    string
	process *child.Process
	stdin   *os.File
	stdout  *child.Pipe
	stderr  child.Stderr
	queue   sendQueue

	// running counts the requests at work, and lastCancelled tells how the latest one ended.
	running       atomic.Int64
	lastCancelled atomic.Bool

	written, drained, exited chan struct{}
	closing                  sync.Once
}

func (c Command) dial(_ context.Context, w wiring) (link, error) {
	l := &stdioLink{
		inbox: newInbox(w), name: c.String(), queue: sendQueue{added: make(chan struct{}, 1)},
		written: make(chan struct{}), drained: make(chan struct{}), exited: make(chan struct{}),
	}
	l.stderr.OnLine = w.Verbose
	if err := l.start(c); err != nil {
		return nil, err
	}
	go l.write()
	go l.read()
	go l.awaitExit()
	return l, nil
}

func (l *stdioLink) start(c Command) error {
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childIn.Close()
	stdout, childOut, err := child.NewPipe()
	if err != nil {
		return errors.Join(err, stdin.Close())
	}
	defer childOut.Close()
	l.stdin, l.stdout = stdin, stdout
	l.process, err = child.Start(child.Spec{
		Argv: c.Argv, Env: c.Env, Dir: c.Dir, Stdin: childIn, Stdout: childOut, Stderr: &l.stderr,
	})
	if err != nil {
		stdin.Close()
		stdout.Close()
	}
	return err
}

func (l *stdioLink) transport() Transport { return TransportStdio }
func (l *stdioLink) transient() bool      { return true }

func (l *stdioLink) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	if x.Request.Method != mcp.Listen && x.Request.Method != mcp.Discover {
		l.running.Add(1)
		defer func() {
			l.lastCancelled.Store(ctx.Err() != nil)
			l.running.Add(-1)
		}()
	}
	request := &queued{message: x.Request}
	answer, err := l.inbox.exchange(ctx, x, func(_ context.Context, m *jsonrpc.Message) error {
		if m == x.Request {
			l.queue.add(request)
		} else if !l.queue.withdraw(request) { // Only a request that was sent needs its cancellation.
			l.queue.add(&queued{message: m})
		}
		return nil
	})
	if l.queue.withdraw(request) && err != nil && ctx.Err() == nil {
		err = notRunError{err}
	}
	return answer, err
}

// send returns once the message is in the server's pipe, where closing the link cannot lose it.
func (l *stdioLink) send(ctx context.Context, m *jsonrpc.Message) (err error) {
	item := &queued{message: m, written: make(chan struct{})}
	l.queue.add(item)
	select {
	case <-item.written:
		return nil
	case <-l.ended:
		err = l.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if l.queue.withdraw(item) {
		return notRunError{err}
	}
	if wait.IsClosed(item.written) {
		return nil
	}
	return err
}

// write runs by itself so that a full pipe blocks no caller and no read.
func (l *stdioLink) write() {
	defer close(l.written)
	out := bufio.NewWriterSize(l.stdin, 32<<10)
	for ended := false; !ended; {
		select {
		case <-l.queue.added:
		case <-l.ended:
			ended = true
		}
		if l.writeQueued(out) != nil {
			go l.endUnlessExiting("input")
			return
		}
	}
}

// writeQueued leaves the queue alone once the server has exited, so that its successor can be sent the rest.
func (l *stdioLink) writeQueued(out *bufio.Writer) error {
	for !wait.IsClosed(l.exited) {
		item := l.queue.next()
		if item == nil {
			break
		}
		l.trace(true, item.message)
		_, _ = out.Write(item.message.Raw.OneLine()) // The next write reports any failure.
		if err := out.WriteByte('\n'); err != nil {
			return err
		}
		if item.written != nil {
			if err := out.Flush(); err != nil {
				return err
			}
			close(item.written)
		}
	}
	return out.Flush()
}

func (l *stdioLink) read() {
	lines := frame.NewReader(l.stdout, l.MaxMessage)
	lines.OnOverflow = l.rejectOversized
	err := l.pump(lines.Line, l.send)
	close(l.drained)
	if errors.Is(err, io.EOF) {
		l.endUnlessExiting("output")
	} else {
		l.end(fault.Protocol.Errorf("cannot read from server %s: %w", l.name, err))
	}
}

// endUnlessExiting lets awaitExit, which has more to tell, go first.
func (l *stdioLink) endUnlessExiting(stream string) {
	if !closesWithin(l.exited, helperGrace) {
		l.end(fmt.Errorf("server %s closed its %s", l.name, stream))
	}
}

// awaitExit ends the link only when all that the server wrote has been read,
// however slow the reader is: its last answers may still be in the pipe.
func (l *stdioLink) awaitExit() {
	status := l.process.Wait()
	close(l.exited)
	closesWithin(l.drained, helperGrace)
	l.process.Stop(0)
	l.stdout.End()
	select {
	case <-l.drained:
		l.end(&exitError{name: l.name, status: status, stderr: l.stderr.Tail()})
	case <-l.ended:
	}
}

func (l *stdioLink) close() {
	l.closing.Do(func() {
		if l.running.Load() > 0 || l.lastCancelled.Load() {
			l.process.ClaimDescendants()
		}
		l.end(ErrClosed)
		closesWithin(l.written, drainGrace) // Only cancellations can be left, which stopping the server implies.
		l.stdin.Close()
		l.process.Stop(exitGrace)
		l.stdout.Close()
	})
}

func closesWithin(c <-chan struct{}, d time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(d):
		return false
	}
}
