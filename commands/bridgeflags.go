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
	return group("Relay",
		choice(&o.Restart, "restart", "when to start a stdio server again (on-crash)", "never", "on-crash", "always"),
		repeated(&o.Tools.Allow, "allow-tool", "`GLOB` offer only the tools that match"),
		repeated(&o.Tools.Deny, "deny-tool", "`GLOB` hide and refuse the tools that match"),
	)
}
