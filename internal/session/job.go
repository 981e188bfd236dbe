// Package session starts a background session, and is that session's process:
// the HTTP face of a bridge, on a private socket.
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
)

// A Job is what a start hands to the process that it leaves behind. It goes by
// stdin, so that its secrets are on no command line.
type Job struct {
	Name    string
	Plan    *target.Plan
	Secrets []string
	target.Bridging
	Roots                 rawjson.Value `json:",omitzero"`
	Idle                  time.Duration
	WhilePID              int
	TraceFile, RecordFile string
}

// ReadJob is how the session's process gets its Job.
func ReadJob(in io.Reader) (*Job, bool) {
	job := new(Job)
	return job, json.NewDecoder(in).Decode(job) == nil && job.Plan != nil
}

func (j *Job) identity() string {
	return home.Name(j.Plan.Identity(), string(rawjson.Of(j.Rule)), string(j.Roots), fmt.Sprint(j.OnDemand, j.Repair))
}

// Start joins the job's session, or runs this program with serveArgs to be it.
// The session has no terminal, so if it needs a login, logIn is called here, unless that is nil.
func (j *Job) Start(ctx context.Context, serveArgs []string, logIn func() error) error {
	slot, err := background.Named(j.Name)
	if err != nil {
		return err
	}
	unlock, err := slot.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if joined, err := j.join(ctx, slot); joined || err != nil {
		return err
	}
	if err := j.launch(ctx, slot, serveArgs); fault.KindOf(err) != fault.Auth || logIn == nil {
		return err
	}
	if err := logIn(); err != nil {
		return err
	}
	return j.launch(ctx, slot, serveArgs)
}

// join reports whether the session is running, and will now last for this start too. One that is of no use is stopped.
func (j *Job) join(ctx context.Context, slot background.Slot) (bool, error) {
	running, err := slot.Running()
	if running == nil || err != nil {
		return false, err
	}
	limit := j.Plan.ConnectLimit()
	joining, cancel := context.WithTimeoutCause(ctx, limit,
		fault.Timeout.Errorf("session %q does not answer; run: mcpq session stop %s", j.Name, j.Name))
	defer cancel()
	switch joined, err := running.Join(joining, j.identity(), j.WhilePID); {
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
func (j *Job) launch(ctx context.Context, slot background.Slot, serveArgs []string) error {
	cmd, err := j.command(serveArgs)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(slot.LogPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return home.Unwritable(err)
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
	switch failure := rawjson.Value(line).Get("error"); {
	case failure != nil:
		err = background.DecodeFailure(failure)
	case err == nil:
		return nil
	case ctx.Err() == nil:
		err = fault.Connection.Errorf("the session ended before it was ready; see %s", slot.LogPath())
	case cmd.Process.Signal(os.Interrupt) != nil: // Windows has no such signal.
		_ = cmd.Process.Kill() // That fails only if it has ended.
	}
	_ = cmd.Wait() // Its reason is known already.
	return err
}

func (j *Job) command(args []string) (*exec.Cmd, error) {
	cmd, err := child.DetachedSelf(args)
	if err != nil {
		return nil, err
	}
	job, err := json.Marshal(j)
	cmd.Stdin = bytes.NewReader(job)
	return cmd, err
}
