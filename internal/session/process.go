package session

import (
	"context"
	"io"
	"math"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/store/background"
	"mcpq/internal/wire/rawjson"
	"mcpq/proxy"
)

// A Process is a session as its own process sees it. One goroutine calls Occupy,
// Offer, Publish and Serve in turn. Any may then call Close, and after it Leave.
type Process struct {
	job     *Job
	slot    background.Slot
	claim   *background.Claim
	server  *proxy.Server
	control background.Control
}

// Occupy gives this process the job's name. The caller must Leave it.
func Occupy(ctx context.Context, job *Job) (p *Process, err error) {
	p = &Process{job: job}
	if p.slot, err = background.Named(job.Name); err == nil {
		p.claim, err = p.slot.Occupy(ctx)
	}
	return p, err
}

// Leave gives up the name. Whoever waits for that may start the server again at once, so all of it must be gone.
func (p *Process) Leave() { p.claim.Leave() }

// Offer sets the server, which is wanted until ctx ends at the latest. Describe
// turns a failure into an object with its kind and message. The caller must Close it.
func (p *Process) Offer(ctx context.Context, opts proxy.Options, describe func(error) rawjson.Value) {
	wanted, stop := context.WithCancel(ctx)
	p.control = background.Control{Identity: p.job.identity(), Describe: describe, Ready: p.awaitServer, Stop: stop, Wanted: wanted}
	opts.Sharing, opts.Roots, opts.Conn.FailFastAtFirst = proxy.ShareAll, p.job.Roots, true
	opts.Conn.OnLost = func(_ error, forGood bool) {
		if forGood {
			stop()
		} else if err := p.slot.NoteRestart(); err != nil {
			opts.Log.Error("the next caller cannot be told of the restart", "error", err)
		}
	}
	p.server = proxy.NewServer(opts, proxy.HTTPOptions{Limits: p.job.limits(), IsSession: true, Public: p.control.Routes()})
}

func (j *Job) limits() proxy.Limits {
	limits := proxy.DefaultLimits()
	// Each command is a session of its own, and all are the same person's.
	limits.Body, limits.Sessions, limits.Starting, limits.InFlightPerSession = j.Plan.MaxMessage, 1024, 1024, limits.InFlight
	// With a budget, one command that is paused with its answers unread would shut the others out.
	limits.Lifetime, limits.Drain, limits.Memory = 0, 2*time.Second, math.MaxInt
	return limits
}

func (p *Process) awaitServer(ctx context.Context) error {
	_, err := p.server.Connect(ctx)
	return err
}

// Publish starts the server, and makes the session known once that is ready.
func (p *Process) Publish() error {
	upstream, err := p.server.Connect(p.control.Wanted)
	if err != nil {
		return err
	}
	p.control.Lease = background.NewLease(p.job.WhilePID, p.job.Idle, p.server.IdleFor)
	return p.claim.Publish(background.Record{
		Server: p.job.Plan.String(), Protocol: upstream.Version, Transport: string(upstream.Transport), Identity: p.control.Identity,
	})
}

// Report writes the one line for which a start waits. Failure is nil if the session is ready.
func Report(starter io.Writer, failure rawjson.Value) error {
	_, err := starter.Write(append(rawjson.NewObject().With("error", failure), '\n'))
	return err
}

// Serve returns when the session has ended, which is no error.
func (p *Process) Serve() error {
	go p.stopWhenUnwanted()
	if err := p.server.Serve(p.control.Wanted, p.claim); p.control.Wanted.Err() == nil {
		return err
	}
	return nil
}

// stopWhenUnwanted polls, because nothing signals the end of a process that is not our child.
func (p *Process) stopWhenUnwanted() {
	const interval = 200 * time.Millisecond
	for wait.For(p.control.Wanted, interval) == nil {
		if p.control.Lease.IsOver() || !p.claim.CanBeFound() && p.server.IdleFor() > 0 {
			p.control.Stop()
		}
		p.slot.TrimLog()
	}
}

// Close stops the server.
func (p *Process) Close() {
	p.control.Stop()
	p.server.Close()
}
