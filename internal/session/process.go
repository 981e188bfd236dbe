package session

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/store/background"
	"mcpq/internal/target"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
	"mcpq/proxy"
)

// A Process is the state of a session inside the session's own process. One goroutine calls Occupy, Offer, Publish and Serve,
// in that order. Any goroutine may then call Close, followed by Leave.
type Process struct {
	job     *Job
	slot    background.Slot
	claim   *background.Claim
	control background.Control
	opener  *target.Opener
	planner *target.Planner
	servers servers
	// noting ensures that the first use of a server is recorded only once.
	noting sync.Once

	// straysMu guards strays, which holds each server's non-protocol output, by server key.
	straysMu sync.Mutex
	strays   map[string]background.Strays
}

// Occupy claims the job's session name for this process. The caller must call Leave.
func Occupy(ctx context.Context, job *Job) (p *Process, err error) {
	p = &Process{job: job, strays: map[string]background.Strays{}}
	if p.slot, err = background.Named(job.Name); err == nil {
		p.claim, err = p.slot.Occupy(ctx)
	}
	return p, err
}

// Leave releases the session's name. Call it only after all servers have exited, because a waiting command may start them again at once.
func (p *Process) Leave() { p.claim.Leave() }

// Init sets the opener for the session's servers, but starts none. The session stops when ctx ends, if not earlier. The caller
// must Close the Process.
func (p *Process) Init(ctx context.Context, opener *target.Opener) (err error) {
	wanted, stop := context.WithCancel(ctx)
	p.opener, p.servers = opener, servers{open: p.openServer, listKey: opener.ListKey, lastUsed: time.Now()}
	p.control = background.Control{Identity: p.job.identity(), Redact: opener.Streams.Secrets.Redact, Ready: p.awaitRoot, Stop: stop, Wanted: wanted}
	if p.planner, err = target.NewPlanner(p.job.Plan, opener.Vault, opener.Streams.Warn, nil); err == nil {
		p.planner.OfferAt(target.SessionPrefix + p.job.Name)
	}
	return err
}

// openServer opens a proxy for one real server. It receives only a leaf, which has no rules, so it cannot apply any.
func (p *Process) openServer(key string, leaf target.Leaf, keep *time.Duration, lost func()) (*proxy.Server, func(), error) {
	plan := &target.Plan{Leaf: leaf}
	plan.Keep = keep
	route, err := p.opener.Open(p.control.Wanted, plan)
	if err != nil {
		return nil, nil, err
	}
	if err := route.Wake(p.control.Wanted); err != nil {
		route.Close()
		return nil, nil, err
	}
	opts := route.ForBridge(target.Bridging{Restart: p.job.Restart})
	opts.Sharing, opts.Roots, opts.Conn.Bridge.FailFastAtFirst = proxy.ShareAll, p.job.Roots, true
	opts.Conn.OnStray = func(text []byte) {
		if route.Options.OnStray != nil {
			route.Options.OnStray(text)
		}
		p.straysMu.Lock()
		defer p.straysMu.Unlock()
		strays := p.strays[key]
		strays.Add(text)
		p.strays[key] = strays
	}
	opts.Conn.OnLost = func(_ error, forGood bool) {
		if forGood && key == target.RootKey {
			p.control.Stop()
			return
		}
		if forGood {
			lost()
		}
		if err := p.slot.NoteRestart(); err != nil {
			opts.Log.Error("cannot record the server's restart, so the next command will not be warned of it", "error", err)
		}
	}
	return proxy.NewServer(opts, proxy.HTTPOptions{Limits: limitsFor(leaf), IsSession: true}), route.Close, nil
}

func limitsFor(leaf target.Leaf) proxy.Limits {
	limits := proxy.DefaultLimits()
	// Each command opens its own MCP session, and all of them belong to the same user, so the limits are generous.
	limits.Body, limits.Sessions, limits.Starting, limits.InFlightPerSession = leaf.MaxMessage, 1024, 1024, limits.InFlight
	// With a memory limit, one suspended command with unread answers would block all the others.
	limits.Lifetime, limits.Drain, limits.Memory = 0, 2*time.Second, math.MaxInt
	return limits
}

func (p *Process) awaitRoot(ctx context.Context) error {
	_, err := p.connectToRoot(ctx)
	return err
}

// connectToRoot starts the server of a session that has a single server. For a group it starts nothing, since members start on demand.
func (p *Process) connectToRoot(ctx context.Context) (mcpconn.ServerDetails, error) {
	if p.job.Plan.IsGroup() || p.job.Plan.IsSession() {
		return mcpconn.ServerDetails{Version: mcp.ModernVersion}, nil
	}
	return p.servers.connect(ctx, target.RootKey)
}

// Publish waits until the session is ready, and then writes the record by which other commands find it.
func (p *Process) Publish() error {
	p.servers.offer(p.planner.Current())
	upstream, err := p.connectToRoot(p.control.Wanted)
	if err != nil {
		return err
	}
	p.control.Lease = background.NewLease(p.job.WhilePID, p.job.Idle, p.servers.idleFor)
	return p.claim.Publish(background.Record{
		Server: p.job.Plan.String(), Protocol: upstream.Version, Transport: string(upstream.Transport), Version: p.job.Version, Fingerprint: p.job.Fingerprint,
	})
}

// Serve answers requests on the socket until the session ends. It returns nil if the session was stopped normally.
func (p *Process) Serve() error {
	const headerTimeout = time.Minute
	server := &http.Server{Handler: p.routes(), ReadHeaderTimeout: headerTimeout}
	go p.stopWhenUnwanted()
	_, err := wait.Do(p.control.Wanted, func() (any, error) { return nil, server.Serve(p.claim) })
	p.claim.Close() //nolint:errcheck // The session is ending, so a failure to close the listener does not matter.
	p.servers.drain()
	if p.control.Wanted.Err() == nil {
		return err
	}
	return nil
}

func (p *Process) routes() http.Handler {
	mux := http.NewServeMux()
	p.control.AddRoutes(mux)
	mux.HandleFunc("POST "+background.PlanPath, p.servePlan)
	mux.HandleFunc("POST "+background.RestartPath, func(w http.ResponseWriter, r *http.Request) {
		if err := p.restart(r.Context()); err != nil {
			p.control.Fail(w, err)
		}
	})
	mux.HandleFunc("POST "+background.ServerPath("{key}")+background.WakePath, func(w http.ResponseWriter, r *http.Request) {
		if server, err := p.servers.connect(r.Context(), r.PathValue("key")); err != nil {
			p.control.Fail(w, err)
		} else {
			_, _ = io.WriteString(w, server.Version) // A client that has gone needs no answer.
		}
	})
	mux.HandleFunc("POST "+background.ServerPath("{key}")+background.StraysPath, func(w http.ResponseWriter, r *http.Request) {
		p.straysMu.Lock()
		strays := rawjson.Of(p.strays[r.PathValue("key")])
		p.straysMu.Unlock()
		_, _ = w.Write(strays) // A client that has gone needs no answer.
	})
	mux.HandleFunc(background.ServerPath("{key}")+"/", func(w http.ResponseWriter, r *http.Request) {
		if server, err := p.servers.use(r.PathValue("key")); err != nil {
			http.Error(w, p.control.Redact(err.Error()), http.StatusGone)
		} else {
			w = background.SendRedactions(w, r, &p.opener.Streams.Secrets)
			http.StripPrefix(background.ServerPath(r.PathValue("key")), server.handler).ServeHTTP(w, r)
			if server.WasUsed() {
				p.noting.Do(p.slot.NoteUse)
			}
		}
	})
	// A client that uses any other path is not this version of mcpq, and would not know that it has to apply the rules itself.
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, fmt.Sprintf("this socket is only for mcpq %s; for other programs, run: mcpq proxy @%s", p.job.Version, p.job.Name), http.StatusGone)
	})
	return mux
}

// restart stops the servers, so that they start again with the present values of their secrets. If one of those cannot be
// read here, where there is no terminal, it leaves the servers running.
func (p *Process) restart(ctx context.Context) error {
	working := slices.DeleteFunc(p.planner.Current().Leaves(), func(leaf *target.Plan) bool {
		_, err := p.opener.ReadSecrets(ctx, leaf.Leaf)
		return err != nil // It has nothing to lose.
	})
	restore := p.opener.Vault.Forget()
	for _, leaf := range working {
		if _, err := p.opener.ReadSecrets(ctx, leaf.Leaf); err != nil {
			restore()
			return fmt.Errorf("%w\nthe server was not restarted; if that command needs a terminal, run: mcpq session stop %s, and start it again", err, p.job.Name)
		}
	}
	p.servers.stopAll()
	return p.awaitRoot(ctx)
}

// servePlan sends the current plan. It rereads the config files first, so that an edit takes effect for the very next command.
func (p *Process) servePlan(w http.ResponseWriter, _ *http.Request) {
	p.planner.Recheck()
	published := target.Published{Plan: p.servers.offer(p.planner.Current()), Extras: p.job.Extras}
	_ = json.NewEncoder(w).Encode(published) // Encoding cannot fail, and a client that has gone needs no answer.
}

// stopWhenUnwanted stops the session when its lease is over, or when it is idle and its files have been deleted. It also stops
// unused members, trims the log, and reads edits to the config, so that a later mistake in the file cannot hide a saved rule.
// It polls, because there is no notification when a process that is not our child exits.
func (p *Process) stopWhenUnwanted() {
	const interval = 200 * time.Millisecond
	for wait.For(p.control.Wanted, interval) == nil {
		if p.control.Lease.IsOver() || !p.claim.CanBeFound() && p.servers.idleFor() > 0 {
			p.control.Stop()
		}
		p.planner.Refresh()
		p.servers.closeUnwanted()
		p.slot.TrimLog()
	}
}

// Close stops the servers.
func (p *Process) Close() {
	p.control.Stop()
	p.servers.close()
}
