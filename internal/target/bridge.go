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

// bridgeRetryTime is how long a bridge waits for a server that is down.
const bridgeRetryTime = 30 * time.Second

// Bridging holds the user's settings for offering a server to hosts through a bridge.
type Bridging struct {
	Restart          mcpconn.Restart
	Rule             policy.Rule
	OnDemand, Repair bool
}

// retryTime returns how long to wait for a server that is down. It is shorter than the connect timeout, so that the user sees the real cause of
// the failure and not a timeout.
func (s *Leaf) retryTime() time.Duration { return min(bridgeRetryTime, s.ConnectLimit()*3/4) }

// ForBridge returns the options with which serve-stdio or proxy offers the route.
func (r *Route) ForBridge(b Bridging) proxy.Options {
	conn, log := r.Options, r.opener.log(slog.LevelInfo)
	conn.Restart, conn.Heal, conn.RetryFor = b.Restart, true, r.retryTime()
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

// log returns a logger at the given level, unless the user has asked for verbose or quiet output.
func (o *Opener) log(level slog.Level) *slog.Logger {
	if o.Verbose {
		level = slog.LevelDebug
	} else if o.Streams.Quiet {
		level = slog.LevelError
	}
	return slog.New(slog.NewTextHandler(o.Streams, &slog.HandlerOptions{Level: level}))
}
