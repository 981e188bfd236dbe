package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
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
	var logs logOptions
	return &cli.Command{
		Usage: "keep a server running between commands", ArgsUsage: "start|list|logs|restart|stop",
		UsageText: `mcpq session start mem --while-pid $$ -- npx -y @modelcontextprotocol/server-memory
mcpq call @mem read_graph
mcpq session stop mem`,
		Subcommands: []*cli.Command{{
			Name: "start", Usage: "start a session", ArgsUsage: "NAME [SERVER]", UsageText: "mcpq session start d demo --idle 5m\nmcpq session start demo",
			Description: "Starts the server in a background process, and returns when it is ready. " +
				"Other commands can then use @NAME as their SERVER, from many processes at once.\n\n" +
				"If the same session is already running, it is reused. If SERVER is omitted, NAME is also used as the server.",
			Flags: slices.Concat(group("Session",
				duration(&start.idle, "idle", "stop the session after it has been idle this long; 0 means never"),
				number(&start.whilePID, "while-pid", "stop the session when the process with this ID exits; if the session is started several times, when all such processes have exited"),
				rootFlag(&start.roots),
			), start.flags(), start.connectFlags(e)),
			Action: action(e, &start, startSession),
		}, {
			Name: "list", Usage: "list the running sessions", UsageText: "mcpq session list -q '.[].name'",
			Flags: list.flags(), Action: action(e, &list, listSessions),
		}, {
			Name: "logs", Usage: "print a session's log", ArgsUsage: "SESSION", UsageText: "mcpq session logs d",
			Description: "The log holds what the server wrote to stderr, and remains after the session ends. " +
				"For a server started with --keep, give the server's name as SESSION.",
			Flags:  append(group("Session", toggle(&logs.follow, "follow,f", "keep printing new lines until the session ends")), logs.lineFlags()...),
			Action: action(e, &logs, printSessionLog),
		}, {
			Name: "restart", Usage: "restart a session's server", ArgsUsage: "SESSION", UsageText: "mcpq session restart d",
			Description: "Stops the server and starts it again with the same command, flags and environment variables. The server loses its state. " +
				"Returns when the server is ready. For a server started with --keep, give the server's name as SESSION.",
			Action: action(e, new(noOptions), restartSession),
		}, {
			Name: "stop", Usage: "stop a session", ArgsUsage: "[SESSION]", UsageText: "mcpq session stop d\nmcpq session stop --all",
			Description: "Returns when the server has exited. Stopping a session that has already ended is not an error. " +
				"If no session is named SESSION, stops the sessions that --keep started for the server of that name.",
			Flags: slices.Concat(group("Session", toggle(&stop.all, "all", "stop every session")),
				group("Output", toggle(&e.streams.Quiet, "quiet", "show no notes"))),
			Action: action(e, &stop, stopSessions),
		}, {
			Name: "serve", Hidden: true, Action: action(e, new(noOptions), serveSession),
		}},
	}
}

// newStarter returns a Starter that reads the servers' secrets before it starts a session, because the session has no terminal to prompt on.
func newStarter(e *env, opener *target.Opener, servers []*target.Plan) session.Starter {
	return session.Starter{Args: []string{"session", "serve"}, Warn: e.streams.Warn, Prepare: func(ctx context.Context, job *session.Job) error {
		job.Secrets = map[string]string{}
		for _, server := range servers {
			values, err := opener.ReadSecrets(ctx, server.Leaf)
			if maps.Copy(job.Secrets, values); err != nil && (server == job.Plan || ctx.Err() != nil) {
				return err
			} else if err != nil { // A group still works without this member.
				e.streams.Warn(fmt.Sprintf("%s: %v", server, err))
			}
		}
		job.Credentials, job.LoginFlags = e.streams.Secrets.Values(), e.line.loginFlags()
		return nil
	}}
}

func startSession(ctx context.Context, e *env, o *sessionOptions, words []string) error {
	if len(words) == 1 && e.line.tail == nil {
		words = append(words, strings.TrimPrefix(words[0], target.SessionPrefix))
	}
	job, err := o.job(e, words)
	if err != nil {
		return err
	}
	starter, err := o.starter(ctx, e, job.Plan)
	if err != nil {
		return err
	}
	if job.Plan.URL != "" && o.mayLogIn(e) && !o.noLogin {
		starter.LogIn = func() error { return runLogin(ctx, e, &o.connectOptions, words[1:]) }
	}
	return starter.Start(ctx, job)
}

// starter returns the Starter for a plan. It first opens the plan as the session's clients will, so that an error in a group, a
// pin or --record is reported now.
func (o *sessionOptions) starter(ctx context.Context, e *env, p *target.Plan) (session.Starter, error) {
	trial := connectOptions{recordFile: o.recordFile, configFile: o.configFile, direct: true, live: true}
	opener, err := trial.opener(e, false)
	if err != nil {
		return session.Starter{}, err
	}
	route, err := opener.Open(ctx, p)
	if err != nil {
		return session.Starter{}, err
	}
	defer route.Close()
	servers := []*target.Plan{p}
	if p.IsGroup() && e.streams.Interactive() { // Without a terminal nobody can be prompted, so the session can read each secret when it needs it.
		servers = route.Members()
	}
	return newStarter(e, opener, servers), nil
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
		Name: strings.TrimPrefix(words[0], target.SessionPrefix), Version: Version, Idle: *cmp.Or(o.Keep, &o.idle), WhilePID: o.whilePID,
		Restart: o.Restart, TraceFile: o.traceFile, Extras: target.Extras{OnDemand: o.OnDemand, Repair: o.Repair},
	}
	if o.Rules = o.Rule.AsRules(); o.recordFile != "" {
		job.RecordFile, _ = filepath.Abs(o.recordFile) // Abs fails only without a current folder, and opening the file then fails too.
	}
	if job.Roots, err = ask.Roots(o.roots); err == nil {
		err = background.CheckName(job.Name)
	}
	if o.Keep = new(time.Duration); err == nil { // Turn off --keep, because the session itself keeps the server running.
		job.Plan, err = o.resolver(e).Resolve(ref)
	}
	return job, err
}

// serveSession is the main function of a session's background process. Until the session is ready, it reports errors to the
// command that started it.
func serveSession(ctx context.Context, e *env, _ *noOptions, _ []string) error {
	job, ok := session.ReadJob(e.streams.In)
	if !ok {
		return fault.Usage.Errorf(`this command is for "mcpq session start" to run`)
	}
	e.streams.Secrets.Add(job.Credentials...)
	e.vault.Adopt(job.Secrets)
	ready := false
	err := runSession(ctx, e, job, func() error {
		ready = true
		return session.Report(e.streams.Out, nil, nil)
	})
	if ready {
		return err
	}
	unreported := session.Report(e.streams.Out, err, e.streams.Secrets.Redact)
	if errors.Is(err, background.ErrOccupied) { // Another session owns the log, so print no error to it.
		return nil
	}
	return errors.Join(err, unreported)
}

func runSession(ctx context.Context, e *env, job *session.Job, ready func() error) error {
	p, err := session.Occupy(ctx, job)
	if err != nil {
		return err
	}
	defer e.shutdown.closer(p.Leave)()
	o := connectOptions{verbose: true, isSession: true, traceFile: job.TraceFile, sessionsRoots: job.Roots} // This process's stderr is the session log.
	opener, err := o.opener(e, false)
	if err != nil {
		return err
	}
	opener.Login.Command = loginAdvice(job.LoginFlags)
	err = p.Init(ctx, opener)
	defer e.shutdown.closer(p.Close)()
	if err == nil {
		err = p.Publish()
	}
	if err == nil {
		err = ready()
	}
	if err != nil {
		return err
	}
	return p.Serve()
}
