// Package session starts and stops background sessions, and implements the session's process. That process bridges each of its
// real servers to a private socket. It runs no groups and applies no rules: it sends its clients the plan, and they build both.
// A session's files and its control protocol are in package background.
package session

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/store/background"
	"mcpq/internal/system/child"
	"mcpq/internal/system/home"
	"mcpq/internal/target"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// A Job is the configuration that the starting command passes to the session's process. It is sent on stdin, so that its
// secrets never appear on a command line.
type Job struct {
	Name string
	// Version is the version of mcpq.
	Version string
	Plan    *target.Plan
	target.Extras
	// Credentials are the credentials known to the starting command, which the session must redact. Secrets are the secret
	// values that the command has read for the session, in the form that vault.Adopt takes.
	Credentials []string
	Secrets     map[string]string
	Restart     mcpconn.Restart
	Roots       rawjson.Value `json:",omitzero"`
	Idle        time.Duration
	WhilePID    int
	TraceFile   string
	// LoginFlags are the starting command's flags that advice on logging in must repeat.
	LoginFlags []string
	// Fingerprint is set only for a kept server. Its session is started with target.KeptEnvironment, which omits bookkeeping variables.
	Fingerprint target.Fingerprint
}

// ReadJob reads the Job in the session's process, and reports whether it is valid.
func ReadJob(in io.Reader) (*Job, bool) {
	job := new(Job)
	return job, json.NewDecoder(in).Decode(job) == nil && job.Plan != nil
}

// identity returns a digest that is equal for jobs that may share a session. It leaves out the rules and pins of the config
// entry, because a running session picks up changes to those.
func (j *Job) identity() string {
	if j.Fingerprint != nil {
		return j.Fingerprint.Digest()
	}
	p := *j.Plan
	if p.Source != nil {
		p.Rules, p.Pins = p.Source.Given.Rules, p.Source.Given.Pins
	}
	var headerInputs string
	if p.HeaderCommand.Line != "" { // Its folder and variables may select the account.
		headerInputs = p.Fingerprint().Digest()
	}
	return home.Name(p.Identity(), string(j.Roots), fmt.Sprint(j.OnDemand, j.Repair), headerInputs)
}

// A Starter says how a session's process is started.
type Starter struct {
	// Args are the arguments that make this program read a Job and run as its session.
	Args []string
	// LogIn, if set, logs in when the server requires it. The session's process cannot do that, because it has no terminal.
	LogIn func() error
	Warn  func(string)
	// Prepare sets the job's Credentials and Secrets. It is called only if the session has to be started.
	Prepare func(context.Context, *Job) error
}

// Start joins the job's session, or starts it.
func (s Starter) Start(ctx context.Context, j *Job) error {
	slot, err := background.Named(j.Name)
	if err != nil {
		return err
	}
	if err := s.joinOrLaunch(ctx, j, slot); fault.KindOf(err) != fault.Auth || s.LogIn == nil {
		return err
	}
	hasWaited := false
	unlock, err := slot.LockForLogin(ctx, func() {
		hasWaited = true
		s.Warn(fmt.Sprintf("waiting for another command to log in to %s", j.Plan))
	})
	if err != nil {
		return err
	}
	defer unlock()
	if hasWaited {
		if err := s.joinOrLaunch(ctx, j, slot); fault.KindOf(err) != fault.Auth {
			return err
		}
	}
	if err := s.LogIn(); err != nil {
		return err
	}
	return s.joinOrLaunch(ctx, j, slot)
}

// joinOrLaunch joins the running session, or launches one. It takes no lock. If several commands launch a process at once, one
// process gets the slot, and the other commands join it.
func (s Starter) joinOrLaunch(ctx context.Context, j *Job, slot background.Slot) error {
	for {
		if joined, err := j.join(ctx, slot); joined || err != nil {
			return err
		}
		if err := s.Prepare(ctx, j); err != nil {
			return err
		}
		if err := s.launch(ctx, j, slot); !errors.Is(err, background.ErrOccupied) {
			return err
		}
	}
}

// join joins the running session, which extends its lease to cover this job, and reports whether that succeeded. It stops a
// session that is ending or unreachable.
func (j *Job) join(ctx context.Context, slot background.Slot) (bool, error) {
	joining, cancel := context.WithTimeoutCause(ctx, j.Plan.ConnectLimit(), (&background.Record{Name: j.Name}).TimeoutError())
	defer cancel()
	running, err := slot.AwaitSettled(joining)
	if running == nil || err != nil {
		return false, err
	}
	if err := running.CheckVersion(j.Version); err != nil {
		return false, err
	}
	var idle time.Duration
	if j.Fingerprint != nil { // A kept server uses the longest idle time that any command asks for.
		idle = j.Idle
	}
	switch joined, err := running.Join(joining, j.identity(), j.WhilePID, idle); {
	case errors.Is(err, background.ErrAnotherServer):
		return false, fault.Usage.Errorf("session %q is running with another server, other flags, other keys or another folder (%s); stop it, or choose another name",
			j.Name, running.Server)
	case joined || err != nil:
		return joined, err
	default:
		return false, slot.Stop(ctx, running)
	}
}

// launch starts the session's process, and waits for the status line that the process writes with Report.
func (s Starter) launch(ctx context.Context, j *Job, slot background.Slot) error {
	cmd, err := j.command(s.Args)
	if err != nil {
		return err
	}
	log, err := slot.OpenLog()
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stderr = log
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	line, err := wait.Do(ctx, func() ([]byte, error) { return bufio.NewReader(stdout).ReadBytes('\n') })
	switch report := rawjson.Value(line); {
	case report.Get("occupied").True():
		err = background.ErrOccupied
	case report.Get("error") != nil:
		err = background.DecodeFailure(report.Get("error"))
	case err == nil:
		go cmd.Wait() //nolint:errcheck // Wait only reaps the process, so that a long-running bridge collects no zombies.
		return nil
	case ctx.Err() == nil:
		err = fault.Connection.Errorf("the session ended before it was ready; see %s", slot.LogPath())
	case cmd.Process.Signal(os.Interrupt) != nil: // Windows has no such signal.
		_ = cmd.Process.Kill() // That fails only if it has ended.
	}
	_ = cmd.Wait() // err already says why it ended.
	return err
}

// Report writes the status line that the starting command waits for. A nil err means that the session is ready.
func Report(starter io.Writer, err error, redact func(string) string) error {
	report := rawjson.NewObject()
	if errors.Is(err, background.ErrOccupied) {
		report = report.With("occupied", rawjson.Bool(true))
	} else if err != nil {
		report = report.With("error", background.EncodeFailure(err, redact))
	}
	_, err = starter.Write(append(report, '\n'))
	return err
}

func (j *Job) command(args []string) (*exec.Cmd, error) {
	cmd, err := child.DetachedSelf(args)
	if err != nil {
		return nil, err
	}
	if j.Fingerprint != nil {
		cmd.Env = target.KeptEnvironment()
	}
	job, err := json.Marshal(j)
	cmd.Stdin = bytes.NewReader(job)
	return cmd, err
}
