package commands

import (
	"github.com/urfave/cli/v2"

	"mcpq/internal/target"
	"mcpq/mcpconn"
)

// bridgeOptions are the flags of the commands that offer a server to hosts.
type bridgeOptions struct {
	connectOptions
	target.Bridging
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

func toolFilterFlags(allow, deny *[]string, readOnly *bool) []cli.Flag {
	return []cli.Flag{
		repeated(allow, "allow-tool", "`GLOB` offer only the tools that match"),
		repeated(deny, "deny-tool", "`GLOB` hide and refuse the tools that match"),
		toggle(readOnly, "read-only", "offer only the tools that are marked read-only"),
	}
}
