// Package session starts a background session, and is that session's process: a bridge to each of some real
// servers, on a private socket. It runs no group and applies no rule. It hands those to its clients, as a plan.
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

// A Job is what a start hands to the process that it leaves behind. It goes by
// stdin, so that its secrets are on no command line.
type Job struct {
	Name string
	// Version is that of mcpq.
	Version string
	Plan    *target.Plan
	target.Extras
	// Credentials are those that the start knew of, to be masked. Secrets are the values that it has read for the session, as vault.Adopt takes them.
	Credentials []string
	Secrets     map[string]string
	Restart     mcpconn.Restart
	Roots       rawjson.Value `json:",omitzero"`
	Idle        time.Duration
	WhilePID    int
	TraceFile   string
	// Fingerprint is set for a kept server, which is started without the bookkeeping variables.
	Fingerprint target.Fingerprint
}

// ReadJob is how the session's process gets its Job.
func ReadJob(in io.Reader) (*Job, bool) {
	job := new(Job)
	return job, json.NewDecoder(in).Decode(job) == nil && job.Plan != nil
}

// identity is the same for the starts that may share a session. The entry's own rules are no part of it, since the session follows those.
func (j *Job) identity() string {
	if j.Fingerprint != nil {
		return j.Fingerprint.Digest()
	}
	p := *j.Plan
	if p.Source != nil {
		p.Rules, p.Pins = p.Source.Given.Rules, p.Source.Given.Pins
	}
	return home.Name(p.Identity(), string(j.Roots), fmt.Sprint(j.OnDemand, j.Repair))
}

// A Starter says how a session's process is started.
type Starter struct {
	// Args make this program read a Job and be its session.
	Args []string
	// LogIn, if set, is called if the session needs a login, since that has no terminal.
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

// joinOrLaunch takes no lock. Of the processes that many starts launch together, one gets the slot, and the other starts join that.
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

// join reports whether the session is running, and will now last for this start too. One that is of no use is stopped.
func (j *Job) join(ctx context.Context, slot background.Slot) (bool, error) {
	joining, cancel := context.WithTimeoutCause(ctx, j.Plan.ConnectLimit(), (&background.Record{Name: j.Name}).NoAnswer())
	defer cancel()
	running, err := slot.AwaitSettled(joining)
	if running == nil || err != nil {
		return false, err
	}
	if err := running.CheckVersion(j.Version); err != nil {
		return false, err
	}
	var idle time.Duration
	if j.Fingerprint != nil { // Of the commands that keep a server, the one that wants it longest wins.
		idle = j.Idle
	}
	switch joined, err := running.Join(joining, j.identity(), j.WhilePID, idle); {
	case errors.Is(err, background.ErrAnotherServer):
		return false, fault.Usage.Errorf("session %q is running with another server, or with other flags or in another folder (%s); stop it, or choose another name",
			j.Name, running.Server)
	case joined || err != nil:
		return joined, err
	default:
		return false, slot.Stop(ctx, running)
	}
}

// launch starts the session's process, and waits for the one line in which that reports.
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
		go cmd.Wait() //nolint:errcheck // It only keeps a bridge from collecting the sessions that have ended.
		return nil
	case ctx.Err() == nil:
		err = fault.Connection.Errorf("the session ended before it was ready; see %s", slot.LogPath())
	case cmd.Process.Signal(os.Interrupt) != nil: // Windows has no such signal.
		_ = cmd.Process.Kill() // That fails only if it has ended.
	}
	_ = cmd.Wait() // Its reason is known already.
	return err
}

// Report writes the one line for which a start waits. Err is nil if the session is ready.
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
