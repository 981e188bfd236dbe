package commands

import (
	"context"
	"time"

	"github.com/urfave/cli/v2"

	"mcpq/internal/ask"
	"mcpq/internal/base/units"
	"mcpq/internal/session"
	"mcpq/internal/store/background"
	"mcpq/internal/target"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

func keepFlag(into **time.Duration) cli.Flag {
	const usage = "`TIME` keep the server running for later commands, until it has been idle this long; 0 turns this off"
	return parsedInto(into, "keep", usage, func(value string) (*time.Duration, error) {
		idle, err := units.ParseDuration(value)
		return &idle, err
	})
}

// keeping returns the target.Keeping that implements --keep, or nil if the command must connect to the server directly.
func (o *connectOptions) keeping(e *env) target.Keeping {
	if o.direct {
		return nil
	}
	return keeping{e, o.sessionsRoots}
}

// keeping starts the background sessions of kept servers. If roots is nil, a session gets the roots from the command's --root flags.
type keeping struct {
	env   *env
	roots rawjson.Value
}

func (k keeping) job(leaf target.Leaf) (job session.Job, err error) {
	job = session.Job{Version: Version, Plan: &target.Plan{Leaf: leaf}, Restart: mcpconn.RestartOnCrash, Roots: k.roots}
	if job.Roots == nil {
		job.Roots, err = ask.Roots(k.env.line.values("root"))
	}
	return job, err
}

func (k keeping) Keep(ctx context.Context, o *target.Opener, leaf target.Leaf, idle time.Duration) (background.Slot, *background.Record, error) {
	job, err := k.job(leaf)
	if err != nil {
		return background.Slot{}, nil, err
	}
	job.Idle = idle
	starter := newStarter(k.env, o, []*target.Plan{job.Plan})
	if o.Login.Interactive {
		starter.LogIn = func() error { return o.LogIn(ctx, leaf) }
	}
	return starter.Keep(ctx, job, func() string { return o.LoginID(leaf) })
}

func (k keeping) State(o *target.Opener, leaf target.Leaf) target.RunState {
	job, _ := k.job(leaf) // Keep reports any error in the roots.
	return session.KeptState(job, func() string { return o.LoginID(leaf) })
}
