package target

import (
	"log/slog"
	"time"

	"mcpq/internal/policy"
	"mcpq/internal/relay"
	"mcpq/internal/relay/middleware"
	"mcpq/mcpconn"
	"mcpq/proxy"
)

// bridgePatience is how long a bridge waits for a server that is down.
const bridgePatience = 30 * time.Second

// Bridging is what the user says of how a server is offered to hosts.
type Bridging struct {
	Restart          mcpconn.Restart
	Rule             policy.Rule
	OnDemand, Repair bool
}

// patience ends before the timeout does, so that the cause is what is reported.
func (s *Leaf) patience() time.Duration { return min(bridgePatience, s.ConnectLimit()*3/4) }

// ForBridge returns the options with which either face offers the route.
func (r *Route) ForBridge(b Bridging) proxy.Options {
	conn, log := r.Options, r.opener.log(slog.LevelInfo)
	conn.Restart, conn.Heal, conn.Patience = b.Restart, true, r.patience()
	if r.source.Current().IsGroup() {
		conn.Intercept = relay.Around(relay.Intercept(middleware.RepairErrors(log)), conn.Intercept)
	}
	if b.Repair {
		conn.Intercept = relay.Around(relay.Intercept(middleware.Repair(log)), conn.Intercept)
	}
	return proxy.Options{
		Target: r.Target, Conn: conn, Names: r.names, IsGroup: r.source.Current().IsGroup(), Rule: b.Rule, OnDemand: b.OnDemand || r.extras.OnDemand,
		Timeout: r.Timeout, Redact: r.opener.Streams.Secrets.Redact, Log: log,
	}
}

// log returns a logger of a level, unless the user has asked for more or for less.
func (o *Opener) log(level slog.Level) *slog.Logger {
	if o.Verbose {
		level = slog.LevelDebug
	} else if o.Streams.Quiet {
		level = slog.LevelError
	}
	return slog.New(slog.NewTextHandler(o.Streams, &slog.HandlerOptions{Level: level}))
}
