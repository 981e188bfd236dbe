// Package child runs a command so that its output arrives whole, and so that it
// can be stopped together with everything that it started.
//
// A command's descendants belong to it until they detach, which on Unix means
// starting a session of their own, as setsid and daemons do.
package child

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/system/sandbox"
)

// termGrace is how long processes have between TERM and KILL.
const termGrace = 2 * time.Second

// markVariable is set on Unix for each command, to a value of its own. It finds a
// descendant that has both left the process group and lost its parent.
const markVariable = "MCPQ_CHILD"

// Spec says what to run. No shell is involved.
type Spec struct {
	Argv []string
	Env  []string // It is added to this process's environment.
	Dir  string
	// Withheld names the variables of this process that the command does not inherit.
	Withheld []string
	// Sandbox, if set, confines the command and its descendants.
	Sandbox *sandbox.Policy

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Process is a running command, in a process group of its own. It is safe for concurrent use.
type Process struct {
	pid     int
	family  *family
	streams streams
	ending  sync.Once
	// cleanUp, if set, removes what the sandbox has made.
	cleanUp func()

	exited chan struct{}
	status error // It is set before exited is closed.
}

// Start starts a command. The caller must call Stop or Abort.
func Start(spec Spec) (*Process, error) {
	cmd := spec.command()
	p := &Process{exited: make(chan struct{})}
	start := func() (err error) {
		p.family, err = startFamily(cmd)
		return err
	}
	err := p.streams.attach(cmd, spec)
	if err == nil && spec.Sandbox != nil {
		p.cleanUp, err = spec.Sandbox.Start(cmd, start)
	} else if err == nil {
		err = start()
	}
	if p.streams.begin(); p.family == nil {
		p.finish()
		return nil, startError(spec, err)
	}
	p.pid = cmd.Process.Pid
	go func() {
		defer close(p.exited)
		p.status = cmd.Wait()
	}()
	if err != nil { // The sandbox's helper has failed.
		p.Stop(0)
		return nil, err
	}
	return p, nil
}

func (p *Process) finish() {
	if p.streams.finish(); p.cleanUp != nil {
		p.cleanUp()
	}
}

func (s Spec) command() *exec.Cmd {
	cmd := exec.Command(s.Argv[0], s.Argv[1:]...)
	if s.path() != "" {
		cmd.Path, cmd.Err = s.Program()
	}
	cmd.Dir = s.Dir
	isWithheld := func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return isOwnSecret(pair) || slices.Contains(s.Withheld, name)
	}
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), isWithheld), s.Env...)
	return cmd
}

// IsOwnVariable reports the variables that a command never inherits, since mcpq withholds them or sets them itself.
func IsOwnVariable(name string) bool { return name == markVariable || isOwnSecret(name+"=") }

// isOwnSecret reports the variables through which mcpq itself is given credentials.
func isOwnSecret(variable string) bool {
	return strings.HasPrefix(variable, "MCPQ_PROXY_TOKEN=") || strings.HasPrefix(variable, "MCPQ_CLIENT_SECRET=")
}

func startError(spec Spec, err error) error {
	if _, isExplained := errors.AsType[fault.Classified](err); isExplained {
		return err
	}
	if _, statErr := os.Stat(spec.Dir); spec.Dir != "" && statErr != nil {
		return fault.Local.Errorf("cannot start %q: no directory %s", spec.Argv[0], spec.Dir)
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("cannot start %q: %w", spec.Argv[0], err)
}

// Run runs a command until it has exited and its output is whole, or aborts it
// when ctx ends. A command that ran and failed gives an *exec.ExitError. What
// is left of its process group is then stopped; any other group lives on.
func Run(ctx context.Context, spec Spec) error {
	p, err := Start(spec)
	if err != nil {
		return err
	}
	if !p.awaitOutput(ctx) {
		p.Abort(0)
		return context.Cause(ctx)
	}
	p.end(p.family.stopLeftovers)
	return cmp.Or(p.streams.err(), p.status)
}

// awaitOutput reports false if ctx ends first. Stderr only explains a failure, so
// it is waited for only after one, and not for long.
func (p *Process) awaitOutput(ctx context.Context) bool {
	if _, err := wait.On(ctx, p.exited); err != nil || !p.awaitWriters(ctx, p.streams.stdout) {
		return false
	}
	if p.status != nil {
		ctx, cancel := context.WithTimeout(ctx, termGrace)
		defer cancel()
		p.awaitWriters(ctx, p.streams.stderr)
	}
	return true
}

// Who is seen to hold a pipe that has not ended.
type holder int

const (
	attachedProcess holder = iota
	onlyDaemons
	nobodyVisible
)

// awaitWriters waits for a pipe to end, or to be held by daemons alone, which may
// keep it for ever. One look can miss a process that is being handed the pipe, so
// that is seen several times before it is believed, and many times if the holder
// is one that the system does not show.
func (p *Process) awaitWriters(ctx context.Context, c *copier) bool {
	const certainty, weightOfADaemon = 32, 8
	// On a busy machine a pipe's end takes a moment to be seen, and a look through every process would make it busier.
	pause := 50 * time.Millisecond
	for attempt, evidence := 0, 0; c != nil && evidence < certainty; attempt, pause = attempt+1, pollPause(attempt) {
		select {
		case <-c.done:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
		switch p.family.holderOf(c.pipe) {
		case attachedProcess:
			evidence = 0
		case onlyDaemons:
			evidence += weightOfADaemon
		case nobodyVisible:
			evidence++
		}
	}
	return true
}

// pollPause spaces the looks at processes that are not our children, whose exit nothing signals.
func pollPause(attempt int) time.Duration {
	return min(2*time.Millisecond<<min(attempt, 8), 100*time.Millisecond)
}

// PID returns the process's id.
func (p *Process) PID() int { return p.pid }

// Wait waits for the command itself to exit, and returns how it did.
func (p *Process) Wait() error {
	<-p.exited
	return p.status
}

// Stop gives the command some grace to exit by itself. Then it sends TERM, and
// later KILL, to all of it that has not detached. It returns once that is gone
// and all that it wrote has been copied.
func (p *Process) Stop(grace time.Duration) {
	p.end(func() {
		select {
		case <-p.exited:
		case <-time.After(grace):
		}
		p.family.stop()
	})
}

// Abort is Stop for work that was interrupted; see ClaimDescendants.
func (p *Process) Abort(grace time.Duration) {
	p.ClaimDescendants()
	p.Stop(grace)
}

// ClaimDescendants has Stop also end the processes that have a session of their
// own, but whose parent is still part of the command, as a browser's is. It
// must be called while those parents live.
func (p *Process) ClaimDescendants() { p.family.claimDescendants() }

func (p *Process) end(stop func()) {
	p.ending.Do(func() {
		stop()
		<-p.exited
		p.family.release()
		p.finish()
	})
}
