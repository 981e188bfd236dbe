package commands

import (
	"log/slog"
	"time"

	"github.com/urfave/cli/v2"

	"mcpq/mcpconn"
	"mcpq/proxy"
)

// bridgePatience is how long a bridge waits for a server that is down.
const bridgePatience = 30 * time.Second

// bridgeOptions are the flags of the commands that run a relay.
type bridgeOptions struct {
	connectOptions
	restart mcpconn.Restart
	tools   proxy.ToolFilter
}

func (o *bridgeOptions) flags() []cli.Flag {
	o.restart = mcpconn.RestartOnCrash
	return group("Relay",
		choice(&o.restart, "restart", "when to start a stdio server again (on-crash)", "never", "on-crash", "always"),
		repeated(&o.tools.Allow, "allow-tool", "`GLOB` offer only the tools that match"),
		repeated(&o.tools.Deny, "deny-tool", "`GLOB` hide and refuse the tools that match"),
	)
}

func (a *app) relayOptions(o *bridgeOptions, s *server, interactive bool) (proxy.Options, error) {
	r, err := a.route(&o.connectOptions, s, interactive)
	if err != nil {
		return proxy.Options{}, err
	}
	level := slog.LevelInfo
	if o.verbose {
		level = slog.LevelDebug
	} else if a.streams.Quiet {
		level = slog.LevelError
	}
	r.options.Restart, r.options.Heal = o.restart, true
	r.options.Patience = min(bridgePatience, r.options.ConnectTimeout*3/4) // so that the cause is reported, not the timeout
	return proxy.Options{
		Target: r.target, Conn: r.options, Tools: o.tools, Timeout: s.Timeout, Redact: a.streams.Secrets.Redact,
		Log: slog.New(slog.NewTextHandler(a.streams, &slog.HandlerOptions{Level: level})),
	}, nil
}
