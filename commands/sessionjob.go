package commands

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/store/background"
	"mcpq/internal/system/child"
	"mcpq/internal/system/home"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
	"mcpq/proxy"
)

// A sessionJob is what "session start" hands to the process that it leaves
// behind. It goes by stdin, so that its secrets are on no command line.
type sessionJob struct {
	Name      string
	Server    *server
	Secrets   []string
	Idle      time.Duration
	WhilePID  int
	Restart   mcpconn.Restart
	Tools     proxy.ToolFilter
	Roots     rawjson.Value `json:",omitzero"`
	Verbose   bool
	TraceFile string
}

func (j *sessionJob) identity() string {
	return home.Name(j.Server.identity(), fmt.Sprintf("%q", j.Tools), string(j.Roots))
}

// join reports whether the session is running, and will now last for this start too. One that is of no use is stopped.
func (j *sessionJob) join(ctx context.Context, slot background.Slot) (bool, error) {
	running, err := slot.Running()
	if running == nil || err != nil {
		return false, err
	}
	limit := cmp.Or(j.Server.ConnectTimeout, defaultConnectTimeout)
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
func (j *sessionJob) launch(ctx context.Context, slot background.Slot) error {
	cmd, err := j.command()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(slot.LogPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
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
	case cmd.Process.Signal(os.Interrupt) != nil: // as on Windows
		_ = cmd.Process.Kill()
	}
	_ = cmd.Wait() // its reason is known
	return err
}

func (j *sessionJob) command() (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	job, err := json.Marshal(j)
	cmd := exec.Command(self, "session", "serve")
	cmd.Stdin = bytes.NewReader(job)
	child.Detach(cmd)
	return cmd, err
}

// serveSession is the session's process: the relay of proxy, on a private socket.
func (a *app) serveSession(ctx context.Context, _ *struct{}, _ []string) error {
	var job sessionJob
	if err := json.NewDecoder(a.streams.In).Decode(&job); err != nil || job.Server == nil {
		return fault.Usage.Errorf(`this command is for "mcpq session start" to run`)
	}
	a.streams.Secrets.Add(job.Secrets...)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	control := &background.Control{Identity: job.identity(), Describe: a.streams.ErrorJSON, Stop: stop, Stopping: ctx.Done()}
	server, tenancy, err := a.openSession(ctx, &job, control)
	report := rawjson.NewObject()
	if err != nil {
		report = report.With("error", a.streams.ErrorJSON(err))
	}
	if _, writeErr := a.streams.Out.WriteString(string(report) + "\n"); err != nil || writeErr != nil {
		return errors.Join(err, writeErr)
	}
	go func() {
		defer stop()
		awaitSessionEnd(ctx, server, tenancy, control.Lease)
	}()
	if err := server.Serve(ctx, tenancy); ctx.Err() == nil {
		return err
	}
	return nil
}

func (a *app) openSession(ctx context.Context, job *sessionJob, control *background.Control) (*proxy.Server, *background.Tenancy, error) {
	slot, err := background.Named(job.Name)
	if err != nil {
		return nil, nil, err
	}
	tenancy, err := slot.Occupy(ctx)
	if err != nil {
		return nil, nil, err
	}
	a.atExit(tenancy.Leave)
	o := &bridgeOptions{connectOptions: connectOptions{verbose: job.Verbose, traceFile: job.TraceFile}, restart: job.Restart, tools: job.Tools}
	opts, err := a.relayOptions(o, job.Server, false)
	if err != nil {
		return nil, nil, err
	}
	opts.Sharing, opts.Roots, opts.Conn.FailFastAtFirst = proxy.ShareAll, job.Roots, true
	opts.Conn.OnLost = func(_ error, forGood bool) {
		if forGood {
			control.Stop()
		} else if err := slot.NoteRestart(); err != nil {
			opts.Log.Error("the next caller cannot be told of the restart", "error", err)
		}
	}
	server := proxy.NewServer(opts, job.httpOptions(control))
	a.atExit(server.Close)
	upstream, err := server.Connect(ctx)
	control.Lease = background.NewLease(job.WhilePID, job.Idle, server.IdleFor)
	control.Ready = func(ctx context.Context) error {
		_, err := server.Connect(ctx)
		return err
	}
	if err == nil {
		err = tenancy.Publish(background.Record{Server: job.Server.String(), Protocol: upstream.Version, Identity: job.identity()})
	}
	return server, tenancy, err
}

func (j *sessionJob) httpOptions(control *background.Control) proxy.HTTPOptions {
	limits := proxy.DefaultLimits()
	// Each command is a session of its own, and all are the same person's.
	limits.Body, limits.Sessions, limits.Starting, limits.InFlightPerSession = j.Server.MaxMessage, 1024, 1024, limits.InFlight
	// With a budget, one command that is paused with its answers unread would shut the others out.
	limits.Lifetime, limits.Drain, limits.Memory = 0, 2*time.Second, math.MaxInt
	return proxy.HTTPOptions{Limits: limits, ShowStderr: true, HangUpCancels: true, Public: control.Routes()}
}

// awaitSessionEnd polls, because nothing signals the end of a process that is not our child.
func awaitSessionEnd(ctx context.Context, server *proxy.Server, tenancy *background.Tenancy, lease *background.Lease) {
	const interval = 200 * time.Millisecond
	for wait.For(ctx, interval) == nil {
		if lease.IsOver() || !tenancy.CanBeFound() && server.IdleFor() > 0 {
			return
		}
	}
}
