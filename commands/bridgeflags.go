package commands

import (
	"github.com/urfave/cli/v2"

	"mcpq/internal/target"
	"mcpq/mcpconn"
	"mcpq/proxy"
)

// bridgeOptions are the flags of the commands that offer a server to hosts.
type bridgeOptions struct {
	connectOptions
	target.Bridging
	hostTraceFile string
}

func (o *bridgeOptions) flags() []cli.Flag {
	o.Restart = mcpconn.RestartOnCrash
	return group("Relay", append(
		toolFilterFlags(&o.Tools.Allow, &o.Tools.Deny, &o.ReadOnly),
		toggle(&o.OnDemand, "on-demand", "offer four tools, with which a model finds and calls the rest"),
		toggle(&o.Repair, "repair", "rewrite the listed schemas where a known host would reject them"),
		choice(&o.Restart, "restart", "when to start a stdio server again (on-crash)", "never", "on-crash", "always"),
	)...)
}

// faceFlags are for the two bridges, and not for a session.
func (o *bridgeOptions) faceFlags() []cli.Flag {
	return append(o.flags(), group("Relay",
		text(&o.hostTraceFile, "trace-host", "`FILE` write the host's side as JSON Lines, with what was malformed or refused"),
	)...)
}

func (o *bridgeOptions) forFace(e *env, route *target.Route) (proxy.Options, error) {
	opts := route.ForBridge(o.Bridging)
	file, err := openTrace(e.streams, "--trace-host", o.hostTraceFile)
	if file != nil {
		opts.TraceHost = file.RecordText
	}
	return opts, err
}

func toolFilterFlags(allow, deny *[]string, readOnly *bool) []cli.Flag {
	return []cli.Flag{
		repeated(allow, "allow-tool", "`GLOB` offer only the tools that match"),
		repeated(deny, "deny-tool", "`GLOB` hide and refuse the tools that match"),
		toggle(readOnly, "read-only", "offer only the tools that are marked read-only"),
	}
}
