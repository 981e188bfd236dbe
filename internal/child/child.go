// Package child runs a command so that it can be stopped together with
// everything that it started.
package child

import (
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
)

const (
	// termGrace is how long a process has between TERM and KILL.
	termGrace = 2 * time.Second

	// outputGrace is how long a descendant may keep the streams of a process
	// that has exited.
	outputGrace = 200 * time.Millisecond
)

// Spec says what to run. No shell is involved.
type Spec struct {
	Argv []string
	Env  []string // added to this process's environment
	Dir  string

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Process is a running command, in a process group of its own.
type Process struct {
	pid    int
	group  group
	exited chan struct{}
	err    error
	stop   sync.Once
}

// Start starts a command. The caller must call Stop.
func Start(spec Spec) (*Process, error) {
	cmd := exec.Command(spec.Argv[0], spec.Argv[1:]...)
	cmd.Dir, cmd.WaitDelay = spec.Dir, outputGrace
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), isOwnSecret), spec.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = spec.Stdin, spec.Stdout, spec.Stderr
	group, err := startGroup(cmd)
	if err != nil {
		return nil, startError(spec, err)
	}
	p := &Process{pid: cmd.Process.Pid, group: group, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
			p.err = err
		}
	}()
	return p, nil
}

// isOwnSecret reports the variables through which mcpq itself is given credentials.
func isOwnSecret(variable string) bool {
	return strings.HasPrefix(variable, "MCPQ_PROXY_TOKEN=") || strings.HasPrefix(variable, "MCPQ_CLIENT_SECRET=")
}

func startError(spec Spec, err error) error {
	if _, statErr := os.Stat(spec.Dir); spec.Dir != "" && statErr != nil {
		return fmt.Errorf("cannot start %q: no directory %s", spec.Argv[0], spec.Dir)
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("cannot start %q: %w", spec.Argv[0], err)
}

// Run runs a command to its end, or stops it when ctx ends. A command that ran
// and failed gives an *exec.ExitError.
func Run(ctx context.Context, spec Spec) error {
	p, err := Start(spec)
	if err != nil {
		return err
	}
	defer p.Stop(0)
	select {
	case <-p.exited:
		return p.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// PID returns the process's id.
func (p *Process) PID() int { return p.pid }

// Wait waits for the command to exit, and returns how it did.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// Stop gives the command some grace to exit by itself, then sends its group
// TERM, and then KILL. It returns as soon as the command is gone.
func (p *Process) Stop(grace time.Duration) {
	p.stop.Do(func() {
		if !p.exitsWithin(grace) {
			p.group.terminate()
			p.exitsWithin(termGrace)
		}
		p.group.kill()
		<-p.exited
	})
}

func (p *Process) exitsWithin(d time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(d):
		return false
	}
}
