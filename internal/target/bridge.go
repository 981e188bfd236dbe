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
	Restart  mcpconn.Restart
	Rule     policy.Rule
	OnDemand bool
	Repair   bool `json:",omitzero"`
}

// patience ends before the timeout does, so that the cause is what is reported.
func (s *Plan) patience() time.Duration { return min(bridgePatience, s.ConnectLimit()*3/4) }

// ForBridge returns the options with which either face offers the route.
func (r *Route) ForBridge(b Bridging) proxy.Options {
	o, level := r.opener, slog.LevelInfo
	if o.Verbose {
		level = slog.LevelDebug
	} else if o.Streams.Quiet {
		level = slog.LevelError
	}
	conn := r.Options
	conn.Restart, conn.Heal = b.Restart, true
	conn.Patience = r.patience()
	log := slog.New(slog.NewTextHandler(o.Streams, &slog.HandlerOptions{Level: level}))
	if b.Repair {
		conn.Intercept = relay.Around(relay.Intercept(middleware.Repair(log)), conn.Intercept)
	}
	return proxy.Options{
		Target: r.Target, Conn: conn, Rule: b.Rule, OnDemand: b.OnDemand, Timeout: r.Timeout, Redact: o.Streams.Secrets.Redact,
		Names: []string{r.String()}, IsGroup: r.roster != nil, Log: log,
	}
}
