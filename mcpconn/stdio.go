package mcpconn

import (
	"bufio"
	"cmp"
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
	"mcpq/internal/system/sandbox"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

const (
	// exitGrace is how long a server has to exit once its input is closed.
	exitGrace = 500 * time.Millisecond

	// quickExitGrace replaces exitGrace where Command.StopsQuickly applies.
	quickExitGrace = 3 * time.Millisecond

	// helperGrace is how long a server's subprocesses, such as tee, may keep writing to its output after the server itself has exited.
	helperGrace = time.Second

	// drainGrace limits the wait for a stream or a writer to finish once the outcome is already known.
	drainGrace = 200 * time.Millisecond
)

// Command is a server that runs as a child process, started without a shell, and communicates on its standard input and output.
type Command struct {
	Argv []string
	Env  []string // Env is added to this process's environment.
	Dir  string
	// Withheld names the variables of this process that the server does not inherit.
	Withheld []string
	// StopsQuickly makes Close send SIGTERM almost at once if the server received only read-only requests,
	// because it then has nothing of ours to save. Otherwise the server has half a second to exit by itself.
	StopsQuickly bool
	// Sandbox, if set, confines the server.
	Sandbox *sandbox.Policy
	// Prepare, if set, is called before each start, and returns the command to run. It is the place to fill in credentials.
	Prepare func(context.Context, Command) (Command, error)
}

func (c Command) String() string { return cmp.Or(c.Argv[:min(1, len(c.Argv))]...) }

// exitError reports that a Command's process ended.
type exitError struct {
	name   string
	status error
	// hint lists possible causes, such as withheld variables. It is shown only if the server exited during startup.
	hint string
}

func (e *exitError) Error() string {
	status := "exit status 0"
	if e.status != nil {
		status = e.status.Error()
	}
	return fmt.Sprintf("server %s exited (%s)", e.name, status)
}

// withStderr adds the end of the process's stderr to the error. That text may contain anything, so only the operator is shown it.
func (e *exitError) withStderr(tail string) error {
	if tail == "" {
		return e
	}
	return fault.ForOperator(fmt.Errorf("%w; its stderr ended with:\n  %s", e, strings.ReplaceAll(tail, "\n", "\n  ")), e.Error())
}

// atStart adds the hint to err, for a server that exited during startup.
func (e *exitError) atStart(err error) error {
	if e.hint == "" {
		return err
	}
	return fault.ForOperator(fmt.Errorf("%w\n%s", err, e.hint), e.Error())
}

func (c Command) startHint() string {
	var lines []string
	if c.Withheld != nil {
		lines = append(lines, "it was not given these variables; if it needs one, name that in its env: "+strings.Join(c.Withheld, " "))
	}
	if c.Sandbox != nil {
		lines = append(lines, c.Sandbox.Hint())
	}
	return strings.Join(lines, "\n")
}

// A stdioTransport has three goroutines: write, read and awaitExit. They close written, drained and exited respectively.
type stdioTransport struct {
	*sharedStream
	name    string
	hint    string
	process *child.Process
	stdin   *os.File
	stdout  *child.Pipe
	stderr  child.Stderr
	queue   sendQueue

	// running counts the requests in flight. lastCancelled is set if the last one to end was cancelled.
	running       atomic.Int64
	lastCancelled atomic.Bool
	// mayBeSaving is set once the server has been sent anything that may change something.
	mayBeSaving  atomic.Bool
	stopsQuickly bool

	written, drained, exited chan struct{}
	closing                  sync.Once
}

func (c Command) dial(ctx context.Context, hooks transportHooks) (_ transport, err error) {
	if len(c.Argv) == 0 {
		return nil, fault.Usage.Errorf("the command is empty")
	}
	t := &stdioTransport{
		sharedStream: newSharedStream(hooks), name: c.String(), hint: c.startHint(), queue: sendQueue{added: make(chan struct{}, 1)},
		written: make(chan struct{}), drained: make(chan struct{}), exited: make(chan struct{}), stopsQuickly: c.StopsQuickly,
	}
	t.stderr.OnLine = hooks.Verbose
	if c.Prepare != nil {
		if c, err = c.Prepare(ctx, c); err != nil {
			return nil, err
		}
	}
	if c.Withheld != nil {
		hooks.verbosef("mcpq: %s is not given these variables: %s", t.name, strings.Join(c.Withheld, " "))
	}
	if err := t.start(c); err != nil {
		return nil, err
	}
	go t.write()
	go t.read()
	go t.awaitExit()
	return t, nil
}

func (t *stdioTransport) start(c Command) error {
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
	t.stdin, t.stdout = stdin, stdout
	t.process, err = child.Start(child.Spec{
		Argv: c.Argv, Env: c.Env, Withheld: c.Withheld, Dir: c.Dir, Sandbox: c.Sandbox, Stdin: childIn, Stdout: childOut, Stderr: &t.stderr,
	})
	if err != nil {
		stdin.Close()
		stdout.Close()
	}
	return err
}

func (t *stdioTransport) kind() Transport { return TransportStdio }
func (t *stdioTransport) transient() bool { return true }

func (t *stdioTransport) exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	if !mcp.IsStream(x.Request.Method) && x.Request.Method != mcp.Discover {
		t.running.Add(1)
		defer func() {
			t.lastCancelled.Store(ctx.Err() != nil)
			t.running.Add(-1)
		}()
	}
	t.noteEffect(x.Request)
	request := &queued{message: x.Request}
	answer, err := t.sharedStream.exchange(ctx, x, func(_ context.Context, m *jsonrpc.Message) error {
		if m == x.Request {
			t.queue.add(request)
		} else if !t.queue.withdraw(request) { // Only a request that was sent needs its cancellation.
			t.queue.add(&queued{message: m})
		}
		return nil
	})
	if t.queue.withdraw(request) && err != nil && ctx.Err() == nil {
		err = notRunError{err}
	}
	return answer, err
}

func (t *stdioTransport) noteEffect(m *jsonrpc.Message) {
	switch {
	case t.mayBeSaving.Load(), m.IsResponse(), m.Method == mcp.Initialized, mcp.IsRepeatable(m.Method):
	case m.Method != mcp.CallTool || !mcp.IsReadOnly(t.knownTool(m.Params.Get("name").Text())):
		t.mayBeSaving.Store(true)
	}
}

// send returns once the message is in the server's pipe, where closing the transport cannot lose it.
func (t *stdioTransport) send(ctx context.Context, m *jsonrpc.Message) (err error) {
	t.noteEffect(m)
	item := &queued{message: m, written: make(chan struct{})}
	t.queue.add(item)
	select {
	case <-item.written:
		return nil
	case <-t.ended:
		err = t.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if t.queue.withdraw(item) {
		return notRunError{err}
	}
	if wait.IsClosed(item.written) {
		return nil
	}
	return err
}

// write runs on its own goroutine, so that a full pipe blocks neither callers nor reading.
func (t *stdioTransport) write() {
	defer close(t.written)
	out := bufio.NewWriterSize(t.stdin, 32<<10)
	for ended := false; !ended; {
		select {
		case <-t.queue.added:
		case <-t.ended:
			ended = true
		}
		if t.writeQueued(out) != nil {
			go t.endUnlessExiting("input")
			return
		}
	}
}

// writeQueued writes the queued messages. It stops once the server has exited, so that the rest can be resent to a restarted server.
func (t *stdioTransport) writeQueued(out *bufio.Writer) error {
	for !wait.IsClosed(t.exited) {
		item := t.queue.next()
		if item == nil {
			break
		}
		t.trace(true, item.message)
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

func (t *stdioTransport) read() {
	lines := frame.NewReader(t.stdout, t.MaxMessage)
	lines.OnOverflow = t.rejectOversized
	err := t.readAll(func() ([]byte, error) {
		message, _, err := lines.Message() // Some servers frame their answers with Content-Length, as language servers do.
		return message, err
	}, t.send)
	close(t.drained)
	if errors.Is(err, io.EOF) {
		t.endUnlessExiting("output")
	} else {
		t.end(fault.Protocol.Errorf("cannot read from server %s: %w", t.name, err))
	}
}

// endUnlessExiting ends the transport because a pipe has closed. If the process exits within
// helperGrace, it leaves that to awaitExit, which gives a more informative error.
func (t *stdioTransport) endUnlessExiting(stream string) {
	if !closesWithin(t.exited, helperGrace) {
		t.end(fmt.Errorf("server %s closed its %s", t.name, stream))
	}
}

// awaitExit ends the transport only when all that the server wrote has been read,
// however slow the reader is: its last answers may still be in the pipe.
func (t *stdioTransport) awaitExit() {
	status := t.process.Wait()
	close(t.exited)
	closesWithin(t.drained, helperGrace)
	t.process.Stop(0)
	t.stdout.End()
	select {
	case <-t.drained:
		t.end((&exitError{name: t.name, status: status, hint: t.hint}).withStderr(t.stderr.Tail()))
	case <-t.ended:
	}
}

func (t *stdioTransport) close() {
	t.closing.Do(func() {
		if t.running.Load() > 0 || t.lastCancelled.Load() {
			t.process.ClaimDescendants()
		}
		t.end(ErrClosed)
		closesWithin(t.written, drainGrace) // Only cancellations can still be queued, and stopping the server makes them unnecessary.
		t.stdin.Close()
		if t.OnLinger != nil && !closesWithin(t.exited, t.ExitTimeout) {
			t.OnLinger()
		}
		grace := exitGrace
		if t.stopsQuickly && !t.mayBeSaving.Load() {
			grace = quickExitGrace
		}
		t.process.Stop(grace)
		t.stdout.Close()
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
