package commands

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"mcpq/completions"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/store/background"
	"mcpq/internal/store/cache"
	"mcpq/internal/store/config"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

const (
	// completionTimeout is how long a Tab waits for a server.
	completionTimeout = 2 * time.Second

	// How long a Tab is answered from the cache without asking.
	listCompletionAge  = time.Hour
	valueCompletionAge = time.Minute
)

func (a *app) completionCommand() *cli.Command {
	return &cli.Command{
		Usage: "print a shell's completion script", ArgsUsage: strings.Join(completions.Shells(), "|"),
		UsageText: `source <(mcpq completion bash)
mcpq completion fish | source`,
		Description: "Completes commands, flags, servers, tools, arguments and their values, URIs and prompts. " +
			"It never calls a tool or opens a browser.",
		Action: action(new(struct{}), func(_ context.Context, _ *struct{}, words []string) error {
			if err := cmp.Or(a.expect(words, 1, 1), fault.Usage.Wrap(checkChoice(cmp.Or(words...), completions.Shells()))); err != nil {
				return err
			}
			return a.print(completions.Script(words[0]))
		}),
	}
}

// completeCommand is what the scripts run.
func (a *app) completeCommand() *cli.Command {
	return &cli.Command{Hidden: true, SkipFlagParsing: true, Action: action(new(struct{}), a.complete)}
}

func (a *app) complete(ctx context.Context, _ *struct{}, words []string) error {
	request, ok := completions.ParseRequest(words)
	if !ok {
		return fault.Usage.Errorf(`this command is for the scripts of "mcpq completion" to run`)
	}
	a.streams.Quiet = true
	line, _ := scan(a.root(request.Words), request.Words) // an unfinished line is no mistake
	if line.tail != nil {
		return a.print(request.Reply(completions.Answer{Files: true}))
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	source := a.newCompleter(ctx, line)
	at := completions.Position{Command: line.command(), Positionals: line.positionals, Flag: line.unfinished, Word: request.Current}
	return a.print(request.Reply(completions.Complete(at, source)))
}

// A completer implements completions.Source. Whatever goes wrong gives no candidates.
type completer struct {
	ctx     context.Context //nolint:containedctx // it lives for one Tab
	app     *app
	options connectOptions
	conn    *mcpconn.Conn
}

// newCompleter takes over those flags that say which server is meant, and no
// others: --trace would write a file, and --login would open a browser.
func (a *app) newCompleter(ctx context.Context, line commandLine) *completer {
	c := &completer{ctx: ctx, app: a}
	heeded := []string{"config", "header", "header-file", "env", "cwd", "transport", "protocol", "cacert", "cert", "key", "allow-http", "profile"}
	flags := slices.DeleteFunc(slices.Clone(line.flags), func(flag string) bool {
		name, _, _ := strings.Cut(flag[2:], "=")
		return !slices.Contains(heeded, name)
	})
	heed := commandLine{path: []*cli.Command{{Flags: a.connectFlags(&c.options)}}, flags: flags}
	_ = heed.parse(ctx, func(*cli.Context) error { return nil })
	return c
}

func (c *completer) Servers() (candidates []completions.Candidate) {
	known, _ := knownServers(config.Finder{Only: c.options.configFile, Warn: func(string) {}})
	for _, s := range known {
		if s.State == stateUsable {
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

func (c *completer) Items(server string, list mcp.List) []rawjson.Value {
	return c.fetch(server, list.Name, listCompletionAge, func(conn *mcpconn.Conn) (mcpconn.Listing, error) { return conn.List(c.ctx, list) })
}

func (c *completer) Arguments(list mcp.List, item rawjson.Value) schema.Schema {
	if list == mcp.Prompts() {
		return schema.New(promptSchema(item))
	}
	return schema.New(item.Get("inputSchema"))
}

func (c *completer) Values(server string, params rawjson.Value) []rawjson.Value {
	return c.fetch(server, string(params), valueCompletionAge, func(conn *mcpconn.Conn) (mcpconn.Listing, error) {
		result, err := conn.Call(c.ctx, mcp.Complete, params, mcpconn.Handler{})
		return mcpconn.Listing{Items: slices.Collect(result.Get("completion", "values").Elements())}, err
	})
}

// fetch prefers the cache, and falls back on it however old it is.
func (c *completer) fetch(word, what string, maxAge time.Duration, ask func(*mcpconn.Conn) (mcpconn.Listing, error)) []rawjson.Value {
	s, err := c.app.resolve(&c.options, word)
	if err != nil || word == "" {
		return nil
	}
	r, err := c.app.route(&c.options, s, false)
	if err != nil {
		return nil
	}
	cached, found := cache.Load(r.cacheKey(what)...)
	if found && cached.Age < maxAge {
		return cached.Items
	}
	listing, err := wait.Do(c.ctx, func() (mcpconn.Listing, error) { return c.ask(r, ask) })
	if err != nil {
		return cached.Items
	}
	if s.Alias == "" {
		cache.Save(listing.Items, listing.TTL, r.cacheKey(what)...)
	}
	return listing.Items
}

func (c *completer) ask(r *route, ask func(*mcpconn.Conn) (mcpconn.Listing, error)) (_ mcpconn.Listing, err error) {
	if c.conn == nil {
		done := make(chan struct{})
		defer close(done)
		c.app.atExit(func() { // a server that is given up on must still be stopped
			if <-done; c.conn != nil {
				c.conn.Close()
			}
		})
		r.options.Capabilities = new(answers).capabilities() // as for a call: some servers list tools by them
		if c.conn, err = mcpconn.Connect(c.ctx, r.target, r.options); err != nil {
			return mcpconn.Listing{}, err
		}
	}
	return ask(c.conn)
}
