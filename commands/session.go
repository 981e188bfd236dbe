package commands

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/store/background"
	"mcpq/internal/system/child"
	"mcpq/internal/wire/rawjson"
)

type sessionOptions struct {
	bridgeOptions
	idle     time.Duration
	whilePID int
	roots    []string
}

func (a *app) sessionCommand() *cli.Command {
	start, list := sessionOptions{idle: 30 * time.Minute}, outputOptions{}
	return &cli.Command{
		Usage: "keep a server running between commands", ArgsUsage: "start|list|stop",
		UsageText: `mcpq session start mem --while-pid $$ -- npx -y @modelcontextprotocol/server-memory
mcpq call @mem read_graph
mcpq session stop mem`,
		Subcommands: []*cli.Command{{
			Name: "start", Usage: "start a session", ArgsUsage: "NAME SERVER", UsageText: "mcpq session start d demo --idle 5m",
			Description: "Returns once the server is ready; @NAME then works as SERVER, from many processes at once. " +
				"Starting the same session again joins it.",
			Flags: slices.Concat(group("Session",
				duration(&start.idle, "idle", "end when unused for this long; 0 never does"),
				number(&start.whilePID, "while-pid", "end when this process has, and those of later starts"),
				rootFlag(&start.roots),
			), start.flags(), a.connectFlags(&start.connectOptions)),
			Action: action(&start, a.startSession),
		}, {
			Name: "list", Usage: "list the running sessions", UsageText: "mcpq session list -q '.[].name'",
			Flags: list.flags(), Action: action(&list, a.listSessions),
		}, {
			Name: "stop", Usage: "stop a session", ArgsUsage: "SESSION", UsageText: "mcpq session stop d",
			Description: "Returns once the server is gone. It is no error if the session has ended already.",
			Flags:       group("Output", toggle(&a.streams.Quiet, "quiet", "show no notes")),
			Action:      action(new(struct{}), a.stopSession),
		}, {
			Name: "serve", Hidden: true, Action: action(new(struct{}), a.serveSession),
		}},
	}
}

func (a *app) startSession(ctx context.Context, o *sessionOptions, words []string) error {
	job, err := a.newSessionJob(o, words)
	if err != nil {
		return err
	}
	slot, err := background.Named(job.Name)
	if err != nil {
		return err
	}
	unlock, err := slot.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if joined, err := job.join(ctx, slot); joined || err != nil {
		return err
	}
	err = job.launch(ctx, slot)
	if fault.KindOf(err) != fault.Auth || job.Server.URL == "" || !a.mayLogIn(&o.connectOptions) || o.noLogin {
		return err
	}
	// The session has no terminal, so the login happens here.
	if loginErr := a.login(ctx, &o.connectOptions, words[1:]); loginErr != nil {
		return loginErr
	}
	return job.launch(ctx, slot)
}

func (a *app) newSessionJob(o *sessionOptions, words []string) (*sessionJob, error) {
	if err := a.expect(words, 1, anyNumber); err != nil {
		return nil, err
	}
	word, _, err := a.splitServer(words[1:], 0, 0)
	if err != nil {
		return nil, err
	}
	if o.whilePID != 0 && !child.Alive(o.whilePID) {
		return nil, fault.Usage.Errorf("--while-pid: there is no process %d", o.whilePID)
	}
	job := &sessionJob{
		Name: strings.TrimPrefix(words[0], sessionPrefix), Idle: o.idle, WhilePID: o.whilePID, Restart: o.restart, Tools: o.tools,
		Verbose: o.verbose, TraceFile: o.traceFile,
	}
	if job.Roots, err = rootsResult(o.roots); err == nil {
		job.Server, err = a.resolve(&o.connectOptions, word)
	}
	job.Secrets = a.streams.Secrets.Values()
	return job, err
}

func (a *app) listSessions(ctx context.Context, o *outputOptions, words []string) error {
	printer, err := a.printer(o)
	if err == nil {
		err = a.expect(words, 0, 0)
	}
	if err != nil {
		return err
	}
	sessions, err := background.All()
	if err != nil {
		return err
	}
	rows := make([][]string, len(sessions))
	for i, s := range sessions {
		rows[i], sessions[i].Identity = []string{s.Name, strconv.Itoa(s.PID), s.Started.Format(time.RFC3339), s.Server}, ""
	}
	if printer.Structured() {
		return printer.Value(ctx, rawjson.Of(sessions))
	}
	return printer.Table([]string{"SESSION", "PID", "STARTED", "SERVER"}, rows)
}

func (a *app) stopSession(ctx context.Context, _ *struct{}, words []string) error {
	if err := a.expect(words, 1, 1); err != nil {
		return err
	}
	slot, err := background.Named(strings.TrimPrefix(words[0], sessionPrefix))
	if err != nil {
		return err
	}
	stopped, err := slot.StopIfRunning(ctx)
	if !stopped && err == nil {
		a.streams.Notef("session %q is not running", words[0])
	}
	return err
}
