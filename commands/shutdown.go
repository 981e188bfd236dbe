package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/base/wait"
	"mcpq/output"
)

// windDown is how long an interrupted command has to cancel its call and return.
const windDown = 5 * time.Second

// A shutdown cancels a command's context when a signal arrives. It stops waiting for the command after a timeout (the command
// may be blocked on a write) or at a second signal. It is safe for concurrent use.
type shutdown struct {
	streams *output.Streams
	signals chan os.Signal
	// progress restarts the timeout. An interrupted command signals it while it prints its remaining results.
	progress chan struct{}
	// extraTime is added to windDown, and closing counts the closers that are running.
	extraTime, closing atomic.Int64

	mu   sync.Mutex
	open []*func()
}

func newShutdown(streams *output.Streams) *shutdown {
	s := &shutdown{streams: streams, signals: make(chan os.Signal, 2), progress: make(chan struct{}, 1)}
	go s.catchSignals() // signal.Notify starts two threads, and the command need not wait for that.
	return s
}

func (s *shutdown) catchSignals() {
	signal.Notify(s.signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // It is ignored under nohup.
		signal.Notify(s.signals, syscall.SIGHUP)
	}
	// Catching SIGPIPE turns a closed stdout into an error from Write, so that the command can clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
}

func (s *shutdown) run(command func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	running := wait.Start(func() (any, error) { return nil, command(ctx) })
	select {
	case <-running.Done():
		_, err := running.Wait(ctx)
		return err
	case received := <-s.signals:
		cancel(signalError(received))
	}
	s.awaitEnd(running.Done())
	s.closeWhatIsOpen()
	return context.Cause(ctx)
}

func signalError(received os.Signal) error {
	if received == os.Interrupt {
		return output.Silent{Err: fault.Interrupted.Wrap(errors.New("interrupted"))}
	}
	return output.Silent{Err: fault.Terminated.Wrap(errors.New("terminated"))}
}

func (s *shutdown) awaitEnd(ended <-chan struct{}) {
	for timeout := windDown + time.Duration(s.extraTime.Load()); ; {
		select {
		case <-ended:
			return
		case <-s.signals:
			return
		case <-s.progress:
		case <-time.After(timeout):
			if s.closing.Load() == 0 {
				s.warn("gave up after " + units.FormatDuration(timeout) + "; the output may be incomplete")
				return
			}
		}
	}
}

// warn prints a warning with a short timeout, because stderr may be the pipe on which the command is blocked.
func (s *shutdown) warn(line string) {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	_, _ = wait.Do(ctx, func() (int, error) { // If this fails, the exit code still shows the interrupt.
		return fmt.Fprintln(s.streams.Err, "mcpq: warning:", line)
	})
}

// allow adds to the timeout, for a command that lets its requests finish after a signal.
func (s *shutdown) allow(more time.Duration) { s.extraTime.Add(int64(more)) }

// extend restarts the timeout of an interrupted command.
func (s *shutdown) extend() {
	select {
	case s.progress <- struct{}{}:
	default:
	}
}

// closer registers a cleanup function, and returns a wrapper for the caller to defer. If shutdown stops waiting for the
// command, it runs the cleanup itself, so that no child process is left behind. The timeout does not end the wait while a
// cleanup is running.
func (s *shutdown) closer(closeIt func()) func() {
	var once func()
	once = sync.OnceFunc(func() {
		s.closing.Add(1)
		defer s.closing.Add(-1)
		closeIt()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open = slices.DeleteFunc(s.open, func(open *func()) bool { return open == &once })
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = append(s.open, &once)
	return once
}

func (s *shutdown) closeWhatIsOpen() {
	s.mu.Lock()
	open := slices.Clone(s.open)
	s.mu.Unlock()
	for _, closeIt := range slices.Backward(open) {
		(*closeIt)()
	}
}
