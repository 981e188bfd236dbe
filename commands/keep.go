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
	"mcpq/mcpconn"
)

func keepFlag(into **time.Duration) cli.Flag {
	const usage = "`TIME` leave the server running for later commands, until it is unused this long; 0 does not"
	return parsedInto(into, "keep", usage, func(value string) (*time.Duration, error) {
		idle, err := units.ParseDuration(value)
		return &idle, err
	})
}

// keepFunc returns how to start the sessions of kept servers, or nil for a command that goes to the server itself.
func (o *connectOptions) keepFunc(e *env) target.KeepFunc {
	if o.direct {
		return nil
	}
	return func(ctx context.Context, opener *target.Opener, s *target.Plan) (slot background.Slot, _ *background.Record, err error) {
		server := *s
		server.Keep, server.Timeout, server.Pins, server.Rules, server.HostRules = nil, 0, nil, nil, nil // Each command applies its own timeout and rules.
		job := session.Job{Plan: &server, Idle: *s.Keep, Secrets: e.streams.Secrets.Values()}
		job.Restart = mcpconn.RestartOnCrash
		if job.Roots, err = ask.Roots(e.line.values("root")); err != nil {
			return slot, nil, err
		}
		keeper := session.Keeper{Job: job, ServeArgs: serveArgs(), LoginID: func() string { return opener.LoginID(&server) }}
		if opener.Login.Interactive {
			keeper.LogIn = func() error { return opener.LogIn(ctx, &server) }
		}
		return keeper.Keep(ctx)
	}
}
