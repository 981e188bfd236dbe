package commands

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"mcpq/internal/base/suggest"
	"mcpq/internal/client"
	"mcpq/internal/target"

	"github.com/urfave/cli/v2"

	"mcpq/completions"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/fault"
	"mcpq/internal/store/background"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

const (
	// completionTimeout is how long a Tab waits for a server.
	completionTimeout = 2 * time.Second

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

func runComplete(ctx context.Context, e *env, _ *noOptions, words []string) error {
	request, ok := completions.ParseRequest(words)
	if !ok {
		return fault.Usage.Errorf(`this command is for the scripts of "mcpq completion" to run`)
	}
	e.streams.Quiet = true
	line, _ := scan(rootCommand(e, request.Words), request.Words) // An unfinished line is no mistake.
	if line.tail != nil {
		return e.print(request.Reply(completions.Answer{Files: true}))
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	source := newCompleter(ctx, e, line)
	defer func() { source.close() }()
	at := completions.Position{Command: line.command(), Positionals: line.positionals, Flag: line.unfinished, Word: request.Current}
	return e.print(request.Reply(completions.Complete(at, source)))
}

// A completer implements completions.Source, on one goroutine. Whatever goes wrong gives no candidates.
type completer struct {
	ctx     context.Context //nolint:containedctx // It lives for one Tab.
	env     *env
	options connectOptions
	// stored is for the one server that the line names, once that has been opened.
	stored *client.Stored
	close  func()
}

// newCompleter takes over those flags that say which server is meant, and no
// others: --trace would write a file, and --login would open a browser.
func newCompleter(ctx context.Context, e *env, line commandLine) *completer {
	c := &completer{ctx: ctx, env: e, close: func() {}}
	heeded := []string{"config", "header", "header-file", "env", "cwd", "transport", "protocol", "cacert", "cert", "key", "allow-http", "profile"}
	flags := slices.DeleteFunc(slices.Clone(line.flags), func(flag string) bool {
		name, _, _ := strings.Cut(flag[2:], "=")
		return !slices.Contains(heeded, name)
	})
	heed := commandLine{path: []*cli.Command{{Flags: c.options.connectFlags(e)}}, flags: flags}
	_ = heed.parse(ctx, func(*cli.Context) error { return nil }) // A flag that is wrong is left unset.
	return c
}

func (c *completer) Servers() (candidates []completions.Candidate) {
	known, _ := c.options.resolver(c.env).Known()
	for _, s := range known {
		if s.IsUsable() {
			candidates = append(candidates, completions.Candidate{Value: s.Name, Description: s.Target})
		}
	}
	return candidates
}

func (c *completer) Sessions() (candidates []completions.Candidate) {
	sessions, _ := background.All()
	for _, s := range sessions {
		candidates = append(candidates, completions.Candidate{Value: s.Name, Description: s.Server})
	}
	return candidates
}

func (c *completer) Arguments(list mcp.List, item rawjson.Value) schema.Schema {
	return client.SchemaOf(list, item)
}

func (c *completer) Items(server string, list mcp.List) []rawjson.Value {
	if !c.open(server) {
		return nil
	}
	return c.stored.Items(c.ctx, list, listCompletionAge)
}

func (c *completer) Values(server string, params rawjson.Value) []rawjson.Value {
	if !c.open(server) {
		return nil
	}
	return c.stored.Completions(c.ctx, params, valueCompletionAge)
}

func (c *completer) open(word string) bool {
	if c.stored != nil || word == "" {
		return c.stored != nil
	}
	s, err := c.options.resolver(c.env).Resolve(target.Ref{Word: word})
	if err != nil {
		return false
	}
	route, err := c.options.open(c.env, s, false)
	if err != nil {
		return false
	}
	c.stored = &client.Stored{Route: route}
	c.close = func() {
		c.stored.Close()
		route.Close()
	}
	return true
}
