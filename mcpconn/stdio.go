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
	"time"

	"mcpq/internal/child"
	"mcpq/internal/frame"
	"mcpq/internal/jsonrpc"
)

const (
	// exitGrace is how long a server has to exit once its input is closed.
	exitGrace = 500 * time.Millisecond

	// drainGrace bounds the wait for each half of a dying pipe to catch up.
	drainGrace = 200 * time.Millisecond

	writeQueueLength = 256
)

// Command is a server that is started, without a shell, and spoken to on its
// standard input and output.
type Command struct {
	Argv []string
	Env  []string // added to this process's environment
	Dir  string
}

func (c Command) String() string { return c.Argv[0] }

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
		message += "; its stderr ended with:\n  " + strings.ReplaceAll(e.stderr, "\n", "\n  ")
	}
	return message
}

type stdioLink struct {
	*inbox
	name          string
	process       *child.Process
	stderr        child.Stderr
	stdin, stdout *os.File

	queue            chan *jsonrpc.Message
	written, drained chan struct{}
	closing          sync.Once
}

func (c Command) dial(_ context.Context, w wiring) (link, error) {
	l := &stdioLink{
		inbox: newInbox(w), name: c.String(),
		queue: make(chan *jsonrpc.Message, writeQueueLength), written: make(chan struct{}), drained: make(chan struct{}),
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
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return errors.Join(err, stdin.Close())
	}
	defer childOut.Close()
	l.stdin, l.stdout = stdin, stdout
	l.process, err = child.Start(child.Spec{
		Argv: c.Argv, Env: c.Env, Dir: c.Dir, Stdin: childIn, Stdout: childOut, Stderr: &l.stderr,
	})
	if err != nil {
		_, _ = stdin.Close(), stdout.Close()
	}
	return err
}

func (l *stdioLink) transport() Transport { return TransportStdio }
func (l *stdioLink) transient() bool      { return true }

func (l *stdioLink) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	return l.inbox.exchange(ctx, x, l.send)
}

func (l *stdioLink) send(ctx context.Context, m *jsonrpc.Message) error {
	l.trace(true, m)
	select {
	case l.queue <- m:
		return nil
	case <-l.ended:
		return notRunError{l.err}
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// write runs by itself so that a full pipe blocks no caller and no read.
func (l *stdioLink) write() {
	defer close(l.written)
	out := bufio.NewWriterSize(l.stdin, 32<<10)
	put := func(m *jsonrpc.Message) {
		_, _ = out.Write(m.Raw.OneLine()) // Flush reports any failure
		_ = out.WriteByte('\n')
	}
	for ended := false; !ended; {
		select {
		case m := <-l.queue:
			put(m)
		case <-l.ended:
			ended = true
		}
		for len(l.queue) > 0 {
			put(<-l.queue)
		}
		if out.Flush() != nil {
			go l.endUnlessExiting("input")
			return
		}
	}
}

func (l *stdioLink) read() {
	lines := frame.NewReader(l.stdout, l.MaxMessage)
	lines.OnOverflow = l.rejectOversized
	err := l.pump(lines.Line, l.send)
	close(l.drained)
	if errors.Is(err, io.EOF) {
		l.endUnlessExiting("output")
	} else {
		l.end(err)
	}
}

// endUnlessExiting lets awaitExit, which has more to tell, go first.
func (l *stdioLink) endUnlessExiting(stream string) {
	if !closesWithin(l.ended, exitGrace) {
		l.end(fmt.Errorf("server %s closed its %s", l.name, stream))
	}
}

func (l *stdioLink) awaitExit() {
	status := l.process.Wait()
	// Its last answers may still be in the pipe, behind a slow reader. With its
	// descendants gone too, the pipe ends unless one of them left the group.
	if !closesWithin(l.drained, drainGrace) {
		l.process.Stop(0)
		closesWithin(l.drained, farewellTimeout)
	}
	l.end(&exitError{name: l.name, status: status, stderr: l.stderr.Tail()})
}

func (l *stdioLink) close() {
	l.closing.Do(func() {
		l.end(errClosed)
		closesWithin(l.written, drainGrace)
		_ = l.stdin.Close()
		l.process.Stop(exitGrace)
		_ = l.stdout.Close()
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
