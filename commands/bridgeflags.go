package commands

import (
	"io"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/policy"
	"mcpq/internal/system/logfile"
	"mcpq/internal/target"
	"mcpq/mcpconn"
	"mcpq/proxy"
)

// bridgeOptions are the flags of the commands that offer a server to hosts.
type bridgeOptions struct {
	connectOptions
	target.Bridging
	hostTraceFile, accessLog string
}

func (o *bridgeOptions) flags() []cli.Flag {
	o.Restart, o.forHosts = mcpconn.RestartOnCrash, true
	return append(ruleFlags(&o.Rule), group("Relay",
		toggle(&o.OnDemand, "on-demand", "offer only four tools, which a model uses to find and call the server's real tools"),
		toggle(&o.Repair, "repair", "rewrite tool schemas that known hosts would reject"),
		choice(&o.Restart, "restart", "when to restart a stdio server that has exited (default on-crash)", "never", "on-crash", "always"),
	)...)
}

// faceFlags returns the flags of serve-stdio and proxy: those of flags, and two for logging that a session does not take.
func (o *bridgeOptions) faceFlags() []cli.Flag {
	return append(o.flags(), group("Relay",
		text(&o.hostTraceFile, "trace-host", "`FILE` write the messages exchanged with the host to this file as JSON Lines, including malformed and refused ones"),
		text(&o.accessLog, "access-log", "`FILE` append a JSON line for each request, with its caller and outcome; use - for stderr"),
	)...)
}

func (o *bridgeOptions) forFace(e *env, route *target.Route) (proxy.Options, error) {
	opts := route.ForBridge(o.Bridging)
	file, err := openTrace(e.streams, "--trace-host", o.hostTraceFile)
	if file != nil {
		opts.TraceHost = file.RecordText
	}
	if err == nil {
		opts.AccessLog, err = o.openAccessLog(e)
	}
	return opts, err
}

func (o *bridgeOptions) openAccessLog(e *env) (io.Writer, error) {
	switch o.accessLog {
	case "":
		return nil, nil
	case "-":
		return e.streams, nil
	}
	file, err := logfile.Open(o.accessLog, func(line string) { e.streams.Warn("--access-log: " + line) })
	if err != nil {
		return nil, fault.Usage.Errorf("--access-log: %w", err)
	}
	return file, nil
}

// ruleFlags returns the allow, deny and read-only flags. Bridges, config entries and callers all take the same ones.
func ruleFlags(rule *policy.Rule) (flags []cli.Flag) {
	for _, field := range rule.Fields() {
		flags = append(flags, checkedList(field.List, field.Flag, field.Usage, field.Check))
	}
	return group("Rules", append(flags, toggle(&rule.ReadOnly, policy.ReadOnlyFlag, "offer only the tools that are marked read-only"))...)
}
