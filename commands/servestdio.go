package commands

import (
	"context"
	"errors"
	"slices"

	"mcpq/internal/target"

	"github.com/urfave/cli/v2"

	"mcpq/output"
	"mcpq/proxy"
)

type serveStdioOptions struct {
	bridgeOptions
	remote remoteOptions
}

func serveStdioCommand(e *env) *cli.Command {
	var o serveStdioOptions
	return &cli.Command{
		Usage: "offer any server on stdin and stdout", ArgsUsage: "SERVER",
		UsageText: `mcpq serve-stdio https://example.com/mcp
mcpq serve-stdio script:tools.json
mcpq serve-stdio https://example.com/mcp --deny-tool 'delete_*'`,
		Description: "Makes SERVER available as a stdio server, for hosts that can only start a command. " +
			"It translates between protocol eras, logs in when needed, and reconnects if the connection is lost. " +
			"--timeout applies to each request.\n\n" +
			"It also accepts the arguments of mcp-remote, so it can replace that program.",
		Flags:  withRemoteFlags(e, &o, slices.Concat(o.faceFlags(), o.connectFlags(e))),
		Action: action(e, &o, serveStdio),
	}
}

func serveStdio(ctx context.Context, e *env, o *serveStdioOptions, words []string) error {
	ref, rest, err := e.line.splitServer(words, 0, 1)
	if err == nil {
		err = applyRemote(e, o, rest)
	}
	if err != nil {
		return err
	}
	s, err := o.resolver(e).Resolve(ref)
	if err != nil {
		return err
	}
	// A bridge that runs as a group's member starts no browser login without --login, or every member might open a browser.
	o.within = target.EnclosingGroups()
	err = o.withRoute(ctx, e, s, o.within == nil || o.forceLogin, func(route *target.Route) error {
		opts, err := o.forFace(e, route)
		if err != nil {
			return err
		}
		opts.Ping = o.remote.ping
		return proxy.ServeStdio(untilStdoutCloses(ctx, e), opts, e.streams.In, e.streams.Out)
	})
	if failed, ok := errors.AsType[*proxy.WriteError](err); ok {
		return output.WriteError(failed.Err)
	}
	return err
}
