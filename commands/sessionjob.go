package commands

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"time"

	"mcpq/internal/background"
	"mcpq/internal/child"
	"mcpq/internal/fault"
	"mcpq/internal/home"
	"mcpq/internal/rawjson"
	"mcpq/internal/wait"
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
		err = fault.Kind(failure.Get("kind").Text()).Wrap(errors.New(failure.Get("message").Text()))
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
	server, tenancy, err := a.openSession(ctx, &job, stop)
	report := rawjson.NewObject()
	if err != nil {
		report = report.With("error", a.streams.ErrorJSON(err))
	}
	if _, writeErr := a.streams.Out.WriteString(string(report) + "\n"); err != nil || writeErr != nil {
		return errors.Join(err, writeErr)
	}
	go func() {
		defer stop()
		job.awaitEnd(ctx, server)
	}()
	if err := server.Serve(ctx, tenancy); ctx.Err() == nil {
		return err
	}
	return nil
}

func (a *app) openSession(ctx context.Context, job *sessionJob, stop func()) (*proxy.Server, *background.Tenancy, error) {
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
		if slot.NoteRestart(); forGood {
			stop()
		}
	}
	server := proxy.NewServer(opts, job.httpOptions(stop))
	a.atExit(server.Close)
	upstream, err := server.Connect(ctx)
	if err == nil {
		err = tenancy.Publish(background.Record{Server: job.Server.String(), Protocol: upstream.Version, Identity: job.identity()})
	}
	return server, tenancy, err
}

func (j *sessionJob) httpOptions(stop func()) proxy.HTTPOptions {
	limits := proxy.DefaultLimits()
	// Each command is a session of its own, and all are the same person's.
	limits.Body, limits.Sessions, limits.Starting, limits.InFlightPerSession = j.Server.MaxMessage, 1024, 1024, limits.InFlight
	limits.Lifetime, limits.Drain = 0, 2*time.Second
	return proxy.HTTPOptions{Limits: limits, ShowStderr: true, Public: map[string]http.Handler{
		"POST " + stopPath: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { stop() }),
	}}
}

func (j *sessionJob) awaitEnd(ctx context.Context, server *proxy.Server) {
	const interval = 200 * time.Millisecond
	for wait.For(ctx, interval) == nil {
		if j.Idle > 0 && server.IdleFor() > j.Idle || j.WhilePID != 0 && !child.Alive(j.WhilePID) {
			return
		}
	}
}
