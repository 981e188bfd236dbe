// Package child runs a subprocess so that none of its output is lost, and so that it can be stopped together with all its descendants.
//
// A descendant counts as part of the command until it detaches. On Unix that means starting a new process session, as setsid and daemons do.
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

// markVariable is set to a unique value for each command on Unix. It identifies a descendant that has both left the process
// group and lost its parent.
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
	// cleanUp, if set, removes the sandbox's temporary folder.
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

// IsOwnVariable reports whether name is a variable that commands never inherit, because mcpq withholds it or sets it itself.
func IsOwnVariable(name string) bool { return name == markVariable || isOwnSecret(name+"=") }

// isOwnSecret reports whether a K=V pair is one of the variables that pass credentials to mcpq itself.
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

// Run runs a command until it has exited and all its output has been copied, or aborts it when ctx ends. If the command ran and
// failed, the error is an *exec.ExitError. After a normal exit, Run kills what remains of the command's process group, and
// leaves other groups running.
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

// awaitOutput waits for the command to exit and for its stdout to end. It reports false if ctx ends first. Stderr is only
// needed to explain a failure, so awaitOutput waits for it only after a failure, and only briefly.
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

// A holder says what kind of process was found to hold the write end of a pipe that is still open.
type holder int

const (
	attachedProcess holder = iota
	onlyDaemons
	nobodyVisible
)

// awaitWriters waits until a pipe is closed, or is held only by daemons, which may keep it open forever. It reports false if ctx ends first.
//
// A single scan can miss a process that is just inheriting the pipe. So awaitWriters stops waiting only after several scans
// have found nothing but daemons, or after many scans have found no visible holder.
func (p *Process) awaitWriters(ctx context.Context, c *copier) bool {
	const certainty, weightOfADaemon = 32, 8
	// On a busy machine EOF takes a moment to arrive, and scanning all processes would add to the load. So the first pause is long.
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

// pollPause returns the delay between polls of processes that are not our children, since there is no notification when those exit.
func pollPause(attempt int) time.Duration {
	return min(2*time.Millisecond<<min(attempt, 8), 100*time.Millisecond)
}

// PID returns the process's id.
func (p *Process) PID() int { return p.pid }

// Wait waits for the command's own process to exit, and returns the result of exec.Cmd.Wait.
func (p *Process) Wait() error {
	<-p.exited
	return p.status
}

// Stop waits up to grace for the command to exit by itself. It then sends TERM, and later KILL, to all its processes that have
// not detached. It returns once they are gone and all their output has been copied.
func (p *Process) Stop(grace time.Duration) {
	p.end(func() {
		select {
		case <-p.exited:
		case <-time.After(grace):
		}
		p.family.stop()
	})
}

// Abort is Stop for an interrupted command. It also stops some detached descendants; see ClaimDescendants.
func (p *Process) Abort(grace time.Duration) {
	p.ClaimDescendants()
	p.Stop(grace)
}

// ClaimDescendants makes Stop also end detached processes whose parent is still part of the command, such as a browser that the
// command launched. Call it while those parents are still running.
func (p *Process) ClaimDescendants() { p.family.claimDescendants() }

func (p *Process) end(stop func()) {
	p.ending.Do(func() {
		stop()
		<-p.exited
		p.family.release()
		p.finish()
	})
}
