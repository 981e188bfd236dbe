package commands

import (
	"context"
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"mcpq/output"
	"mcpq/proxy"
)

type serveStdioOptions struct {
	bridgeOptions
	remote remoteOptions
}

func (a *app) serveStdioCommand() *cli.Command {
	var o serveStdioOptions
	return &cli.Command{
		Usage: "offer any server on stdin and stdout", ArgsUsage: "SERVER",
		UsageText: `mcpq serve-stdio https://example.com/mcp
mcpq serve-stdio script:tools.json
mcpq serve-stdio https://example.com/mcp --deny-tool 'delete_*'`,
		Description: "For hosts that can only start a command. It translates between protocol eras, logs in when it must, " +
			"and reconnects. It also takes the arguments of mcp-remote. --timeout is for each request.",
		Flags:  a.withRemoteFlags(&o, slices.Concat(o.flags(), a.connectFlags(&o.connectOptions))),
		Action: action(&o, a.serveStdio),
	}
}

func (a *app) serveStdio(ctx context.Context, o *serveStdioOptions, words []string) error {
	word, rest, err := a.splitServer(words, 0, 1)
	if err == nil {
		err = a.applyRemote(o, rest)
	}
	if err != nil {
		return err
	}
	s, err := a.resolve(&o.connectOptions, word)
	if err != nil {
		return err
	}
	opts, err := a.relayOptions(&o.bridgeOptions, s, true)
	if err != nil {
		return err
	}
	opts.Ping = o.remote.ping
	err = proxy.ServeStdio(a.untilStdoutCloses(ctx), opts, a.streams.In, a.streams.Out)
	if failed, ok := errors.AsType[*proxy.WriteError](err); ok {
		return output.WriteError(failed.Err)
	}
	return err
}
