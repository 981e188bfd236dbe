// Package commands is mcpq's command line. Each command has a file, in which
// flags fill an options struct for a run function.
package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/base/wait"
	"mcpq/internal/system/trace"
	"mcpq/man"
	"mcpq/output"
)

// Version is the version of mcpq.
const Version = "0.1.0"

// windDown is how long an interrupted command has to cancel its call and return.
const windDown = 5 * time.Second

// app is one run of mcpq.
type app struct {
	streams *output.Streams
	line    commandLine
	// progress is signalled by an interrupted command that is still printing what it owes.
	progress chan struct{}

	mu       sync.Mutex
	windDown time.Duration
	trace    *trace.File
	cleanups []func()
}

// Main runs mcpq with the words after its name, and returns the exit code.
func Main(words []string, stdin, stdout, stderr *os.File) int {
	a := &app{streams: &output.Streams{In: stdin, Out: stdout, Err: stderr}, windDown: windDown, progress: make(chan struct{}, 1)}
	err := a.runUntilSignalled(words)
	a.streams.ClearStatus()
	a.cleanUp()
	if err == nil {
		return 0
	}
	kind := fault.KindOf(err)
	if kind != fault.BrokenPipe {
		a.streams.Fail(err, a.line.has("json"))
	}
	return kind.ExitCode()
}

// runUntilSignalled gives up on a command that a signal does not stop, as when
// it is stuck writing, and on any command at a second signal.
func (a *app) runUntilSignalled(words []string) error {
	signals := make(chan os.Signal, 2)
	go catchSignals(signals) // which starts two threads, and need not hold up the command
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)

	var err error
	if a.line, err = scan(a.root(words), words); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- a.run(ctx) }()
	select {
	case err := <-done:
		return err
	case received := <-signals:
		cancel(signalError(received))
	}
	a.mu.Lock()
	patience := a.windDown
	a.mu.Unlock()
	for {
		select {
		case <-a.progress:
			continue
		case <-done: //nolint:errcheck // The signal is the reason, whatever the command made of it.
		case <-signals:
		case <-time.After(patience):
			a.warnWithoutWaiting("gave up after " + units.FormatDuration(patience) + "; the output may be incomplete")
		}
		return context.Cause(ctx)
	}
}

// warnWithoutWaiting allows for stderr being the very pipe on which the command is stuck.
func (a *app) warnWithoutWaiting(line string) {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	_, _ = wait.Do(ctx, func() (any, error) { // The exit code tells of the interrupt in any case.
		return fmt.Fprintln(a.streams.Err, "mcpq: warning:", line)
	})
}

// extendWindDown starts an interrupted command's time afresh.
func (a *app) extendWindDown() {
	select {
	case a.progress <- struct{}{}:
	default:
	}
}

func catchSignals(signals chan<- os.Signal) {
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A closed stdout is then an error from Write, which leaves time to clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
}

func signalError(received os.Signal) error {
	if received == os.Interrupt {
		return output.Silent{Err: fault.Interrupted.Wrap(errors.New("interrupted"))}
	}
	return output.Silent{Err: fault.Terminated.Wrap(errors.New("terminated"))}
}

// allowWindDown gives a command that drains more time to do so.
func (a *app) allowWindDown(more time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.windDown += more
}

// atExit has cleanup run, last first, however the command ends.
func (a *app) atExit(cleanup func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cleanups = append(a.cleanups, cleanup)
}

func (a *app) cleanUp() {
	a.mu.Lock()
	cleanups := a.cleanups
	a.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

func (a *app) run(ctx context.Context) error {
	line := a.line
	switch {
	case line.has("version"):
		return a.print("mcpq " + Version + "\n")
	case line.has("help") && !line.asksForToolHelp():
		return a.print(man.Help(line.path))
	case line.command().Action == nil:
		a.streams.Say(man.Help(line.path))
		return output.Silent{Err: fault.Usage.Errorf("a command is needed")}
	}
	return line.parse(ctx, line.command().Action)
}

func (a *app) print(text string) error { return (&output.Printer{Streams: a.streams}).Text(text) }

// action adapts a run function, which gets the words that are not flags.
func action[Options any](o *Options, run func(ctx context.Context, o *Options, words []string) error) cli.ActionFunc {
	return func(c *cli.Context) error { return run(c.Context, o, c.Args().Slice()) }
}
