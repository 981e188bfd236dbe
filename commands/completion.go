package commands

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"mcpq/internal/arguments/spelling"
	"mcpq/internal/base/suggest"
	"mcpq/internal/system/child"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"

	"github.com/urfave/cli/v2"

	"mcpq/completions"
	"mcpq/internal/base/fault"
)

const (
	// completionTimeout is how long a completion waits for a server.
	completionTimeout = 2 * time.Second
	// fillTimeout is how long the background process waits for that server, which may first have to be downloaded.
	fillTimeout  = 2 * time.Minute
	completeName = "__complete"
	fillName     = "__fill"

	// These are how long cached lists and cached argument values are used without asking the server.
	listCompletionAge  = time.Hour
	valueCompletionAge = time.Minute
)

func completionCommand(e *env) *cli.Command {
	return &cli.Command{
		Usage: "print a shell's completion script", ArgsUsage: strings.Join(completions.Shells(), "|"),
		UsageText: `source <(mcpq completion bash)
mcpq completion fish | source`,
		Description: "The script completes commands, flags, servers, tools, arguments and their values, URIs and prompts. " +
			"Completion never calls a tool or opens a browser.",
		Action: action(e, new(noOptions), func(_ context.Context, e *env, _ *noOptions, words []string) error {
			if err := cmp.Or(e.line.expect(words, 1, 1), fault.Usage.Wrap(suggest.CheckChoice(cmp.Or(words...), completions.Shells()))); err != nil {
				return err
			}
			return e.print(completions.ScriptFor(words[0], "mcpq"))
		}),
	}
}

// completeCommand returns the hidden command that the shells' completion scripts run.
func completeCommand(e *env) *cli.Command {
	return &cli.Command{Hidden: true, SkipFlagParsing: true, Action: action(e, new(noOptions), runComplete)}
}

// fillCommand returns the hidden command that fills the cache in the background. Unlike completeCommand, it may start servers
// and wait for them.
func fillCommand(e *env) *cli.Command {
	return &cli.Command{Hidden: true, SkipFlagParsing: true, Action: action(e, new(noOptions), runFill)}
}

// runComplete answers from the cache. On a cache miss it starts a background process to ask the server. If the server is too
// slow, that process keeps running, so that the next completion finds the answer in the cache.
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
	reply, err = complete(ctx, e, words, func() {}) // Some members of a group may be in the cache by now.
	return cmp.Or(err, e.print(reply))
}

func runFill(ctx context.Context, e *env, _ *noOptions, words []string) error {
	ctx, cancel := context.WithTimeout(ctx, fillTimeout)
	defer cancel()
	_, err := complete(ctx, e, words, nil)
	return err
}

// complete returns the reply for a completion script. If offline is set, it is called in place of connecting to a server (see
// target.Opener). If it is nil, complete prints the reply and closes stdout before it stops the server.
func complete(ctx context.Context, e *env, words []string, offline func()) (string, error) {
	request, ok := completions.ParseRequest(words)
	if !ok {
		return "", fault.Usage.Errorf(`this command is for the scripts of "mcpq completion" to run`)
	}
	e.streams.Quiet = true
	line, _ := scan(rootCommand(e, request.Words), request.Words) // The line is still being typed, so errors are expected.
	var run runLine
	if line.command().Name == "run" {
		run, _ = splitRunLine(line.path, line.positionals) // Errors are expected here too.
		line = run.with(run.classify(nil), func(f ownFlag) bool { return isCertain(f) || f.name() == "--config" && !f.mayBeValue })
	}
	if line.tail != nil && line.values(nameFlag) == nil {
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
	if line.command().Name == "run" {
		run.place(&at, source)
	}
	reply := request.Reply(completions.Complete(at, source))
	if offline == nil {
		return reply, errors.Join(e.print(reply), e.streams.Out.Close())
	}
	return reply, nil
}

// place updates the position for a run command line: it sets the tool, and any flag whose value is being typed.
func (l runLine) place(at *completions.Position, source *completer) {
	if at.ArgumentsAreFlags = true; l.head.tail != nil {
		at.Positionals, source.command = []string{"--"}, l.head.tail
	}
	if !l.hasTool {
		return
	}
	tools := source.Items(at.Positionals[0], mcp.Tools())
	names := namesOfTools(tools)
	var tool rawjson.Value
	if matches := spelling.Match(l.tool, names); len(matches) == 1 {
		tool = tools[slices.Index(names, matches[0])]
	}
	words := l.classify(tool)
	at.Positionals, at.Flag, at.Key = append(at.Positionals[:1:1], tool.Get("name").Text()), words.awaitedOwn, words.awaited
}
