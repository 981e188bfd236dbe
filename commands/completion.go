package commands

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"mcpq/internal/base/suggest"
	"mcpq/internal/system/child"

	"github.com/urfave/cli/v2"

	"mcpq/completions"
	"mcpq/internal/base/fault"
)

const (
	// completionTimeout is how long a Tab waits for a server.
	completionTimeout = 2 * time.Second
	// fillTimeout is how long that server then has in the background, which may go on a download.
	fillTimeout = 2 * time.Minute
	fillName    = "__fill"

	// How long a Tab is answered from the cache without asking.
	listCompletionAge  = time.Hour
	valueCompletionAge = time.Minute
)

func completionCommand(e *env) *cli.Command {
	return &cli.Command{
		Usage: "print a shell's completion script", ArgsUsage: strings.Join(completions.Shells(), "|"),
		UsageText: `source <(mcpq completion bash)
mcpq completion fish | source`,
		Description: "Completes commands, flags, servers, tools, arguments and their values, URIs and prompts. " +
			"It never calls a tool or opens a browser.",
		Action: action(e, new(noOptions), func(_ context.Context, e *env, _ *noOptions, words []string) error {
			if err := cmp.Or(e.line.expect(words, 1, 1), fault.Usage.Wrap(suggest.CheckChoice(cmp.Or(words...), completions.Shells()))); err != nil {
				return err
			}
			return e.print(completions.Script(words[0]))
		}),
	}
}

// completeCommand is what the scripts run.
func completeCommand(e *env) *cli.Command {
	return &cli.Command{Hidden: true, SkipFlagParsing: true, Action: action(e, new(noOptions), runComplete)}
}

// fillCommand is completeCommand that may start servers, and takes as long as they do.
func fillCommand(e *env) *cli.Command {
	return &cli.Command{Hidden: true, SkipFlagParsing: true, Action: action(e, new(noOptions), runFill)}
}

// runComplete answers from the store. What that lacks it leaves to a process
// of its own, which goes on if the server is too slow, so that the next Tab has it.
func runComplete(ctx context.Context, e *env, _ *noOptions, words []string) error {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	var missed atomic.Bool
	reply, err := complete(ctx, e, words, func() { missed.Store(true) })
	if err != nil || !missed.Load() {
		return cmp.Or(err, e.print(reply))
	}
	if filled, err := child.FirstOutput(ctx, append([]string{fillName}, words...)); err == nil && len(filled) > 0 {
		return e.print(string(filled))
	}
	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), completionTimeout/4)
	defer cancel()
	reply, err = complete(ctx, e, words, func() {}) // Some members of a group may have been stored by now.
	return cmp.Or(err, e.print(reply))
}

func runFill(ctx context.Context, e *env, _ *noOptions, words []string) error {
	ctx, cancel := context.WithTimeout(ctx, fillTimeout)
	defer cancel()
	_, err := complete(ctx, e, words, nil)
	return err
}

// complete returns the reply to a script. Offline is as in target.Opener. Without
// it the reply is printed, and stdout is closed, before the server is stopped.
func complete(ctx context.Context, e *env, words []string, offline func()) (string, error) {
	request, ok := completions.ParseRequest(words)
	if !ok {
		return "", fault.Usage.Errorf(`this command is for the scripts of "mcpq completion" to run`)
	}
	e.streams.Quiet = true
	line, _ := scan(rootCommand(e, request.Words), request.Words) // An unfinished line is no mistake.
	if line.tail != nil {
		return request.Reply(completions.Answer{Files: true}), nil
	}
	source := newCompleter(ctx, e, line)
	source.options.offline, source.options.direct = offline, true
	defer func() { source.close() }()
	at := completions.Position{Command: line.command(), Positionals: line.positionals, Flag: line.unfinished, Word: request.Current}
	at.Root = func() *cli.Command { return rootCommand(e, nil) }
	if events := line.values("event"); events != nil {
		at.Event = events[len(events)-1]
	}
	reply := request.Reply(completions.Complete(at, source))
	if offline == nil {
		return reply, errors.Join(e.print(reply), e.streams.Out.Close())
	}
	return reply, nil
}
