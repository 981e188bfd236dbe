package commands

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"mcpq/internal/session"
	"mcpq/internal/target"

	"github.com/urfave/cli/v2"

	"mcpq/internal/ask"
	"mcpq/internal/base/fault"
	"mcpq/internal/store/background"
	"mcpq/internal/system/child"
)

type sessionOptions struct {
	bridgeOptions
	idle     time.Duration
	whilePID int
	roots    []string
}

func sessionCommand(e *env) *cli.Command {
	start, list := sessionOptions{idle: 30 * time.Minute}, outputOptions{}
	var stop stopOptions
	return &cli.Command{
		Usage: "keep a server running between commands", ArgsUsage: "start|list|logs|stop",
		UsageText: `mcpq session start mem --while-pid $$ -- npx -y @modelcontextprotocol/server-memory
mcpq call @mem read_graph
mcpq session stop mem`,
		Subcommands: []*cli.Command{{
			Name: "start", Usage: "start a session", ArgsUsage: "NAME [SERVER]", UsageText: "mcpq session start d demo --idle 5m\nmcpq session start demo",
			Description: "Returns once the server is ready; @NAME then works as SERVER, from many processes at once. " +
				"Starting the same session again joins it. Without SERVER, that is NAME.",
			Flags: slices.Concat(group("Session",
				duration(&start.idle, "idle", "end when unused for this long; 0 never does"),
				number(&start.whilePID, "while-pid", "end when this process has, and those of later starts"),
				rootFlag(&start.roots),
			), start.flags(), start.connectFlags(e)),
			Action: action(e, &start, startSession),
		}, {
			Name: "list", Usage: "list the running sessions", UsageText: "mcpq session list -q '.[].name'",
			Flags: list.flags(), Action: action(e, &list, listSessions),
		}, {
			Name: "logs", Usage: "print a session's log", ArgsUsage: "SESSION", UsageText: "mcpq session logs d",
			Description: "It has what the server wrote to its stderr, and outlasts the session. The name of a kept server will do for SESSION.",
			Flags:       list.lineFlags(), Action: action(e, &list, printSessionLog),
		}, {
			Name: "stop", Usage: "stop a session", ArgsUsage: "[SESSION]", UsageText: "mcpq session stop d\nmcpq session stop --all",
			Description: "Returns once the server is gone. It is no error if the session has ended already. " +
				"If there is no session of that name, it stops those that keep the server of that name.",
			Flags: slices.Concat(group("Session", toggle(&stop.all, "all", "stop every session")),
				group("Output", toggle(&e.streams.Quiet, "quiet", "show no notes"))),
			Action: action(e, &stop, stopSessions),
		}, {
			Name: "serve", Hidden: true, Action: action(e, new(noOptions), serveSession),
		}},
	}
}

func serveArgs() []string { return []string{"session", "serve"} }

func startSession(ctx context.Context, e *env, o *sessionOptions, words []string) error {
	if len(words) == 1 && e.line.tail == nil {
		words = append(words, strings.TrimPrefix(words[0], target.SessionPrefix))
	}
	job, err := o.job(e, words)
	if err != nil {
		return err
	}
	var logIn func() error
	if job.Plan.URL != "" && o.mayLogIn(e) && !o.noLogin {
		logIn = func() error { return runLogin(ctx, e, &o.connectOptions, words[1:]) }
	}
	return job.Start(ctx, serveArgs(), logIn)
}

func (o *sessionOptions) job(e *env, words []string) (*session.Job, error) {
	if err := e.line.expect(words, 1, anyNumber); err != nil {
		return nil, err
	}
	ref, _, err := e.line.splitServer(words[1:], 0, 0)
	if err != nil {
		return nil, err
	}
	if o.whilePID != 0 && !child.Alive(o.whilePID) {
		return nil, fault.Usage.Errorf("--while-pid: there is no process %d", o.whilePID)
	}
	job := &session.Job{
		Name: strings.TrimPrefix(words[0], target.SessionPrefix), Bridging: o.Bridging, Idle: *cmp.Or(o.Keep, &o.idle), WhilePID: o.whilePID,
		TraceFile: o.traceFile, RecordFile: o.recordFile,
	}
	if job.Roots, err = ask.Roots(o.roots); err == nil {
		err = background.CheckName(job.Name)
	}
	if o.Keep = new(time.Duration); err == nil { // The session is what keeps the server.
		job.Plan, err = o.resolver(e).Resolve(ref)
	}
	job.Secrets = e.streams.Secrets.Values()
	return job, err
}

// serveSession is the session's process. Until that is ready, its failures go to the start that waits for it.
func serveSession(ctx context.Context, e *env, _ *noOptions, _ []string) error {
	job, ok := session.ReadJob(e.streams.In)
	if !ok {
		return fault.Usage.Errorf(`this command is for "mcpq session start" to run`)
	}
	e.streams.Secrets.Add(job.Secrets...)
	ready := false
	err := runSession(ctx, e, job, func() error {
		ready = true
		return session.Report(e.streams.Out, nil)
	})
	if !ready {
		err = errors.Join(err, session.Report(e.streams.Out, e.streams.ErrorJSON(err)))
	}
	return err
}

func runSession(ctx context.Context, e *env, job *session.Job, ready func() error) error {
	p, err := session.Occupy(ctx, job)
	if err != nil {
		return err
	}
	defer e.shutdown.closer(p.Leave)()
	o := connectOptions{forHosts: true, verbose: true, traceFile: job.TraceFile, recordFile: job.RecordFile} // Its stderr is the log.
	return o.withRoute(e, job.Plan, false, func(route *target.Route) error {
		route.OfferAt(target.SessionPrefix + job.Name)
		p.Offer(ctx, route.ForBridge(job.Bridging), e.streams.ErrorJSON)
		defer e.shutdown.closer(p.Close)()
		if err := p.Publish(); err != nil {
			return err
		}
		if err := ready(); err != nil {
			return err
		}
		return p.Serve()
	})
}
