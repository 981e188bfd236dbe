package commands

import (
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpq/completions"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/client"
	"mcpq/internal/store/background"
	"mcpq/internal/store/cache"
	"mcpq/internal/store/vault"
	"mcpq/internal/target"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// A completer implements completions.Source. It is not safe for concurrent use. On any error it returns no candidates.
type completer struct {
	ctx     context.Context //nolint:containedctx // A completer lives for one completion request.
	env     *env
	options connectOptions
	// command, if set, is the stdio server to start. It comes from a launcher script, which "mcpq export command" writes.
	command []string
	// stored gives the cached lists of the server on the command line. It is nil until open succeeds.
	stored *client.Stored
	close  func()
}

// newCompleter applies only the flags that identify the server. Other flags have side effects: --trace would write a file, and
// --login would open a browser.
func newCompleter(ctx context.Context, e *env, line commandLine) *completer {
	c := &completer{ctx: ctx, env: e, close: func() {}}
	heeded := []string{
		"config", "header", "header-file", "header-command", "env", "env-file", "clean-env",
		"cwd", "transport", "protocol", "cacert", "cert", "key", "allow-http", "profile", "max-name",
		"sandbox", "allow-read", "allow-write", "allow-net",
	}
	flags := slices.DeleteFunc(slices.Clone(line.flags), func(flag string) bool {
		name, _, _ := strings.Cut(flag[2:], "=")
		return !slices.Contains(heeded, name)
	})
	heed := commandLine{path: []*cli.Command{{Flags: c.options.connectFlags(e)}}, flags: flags}
	_ = heed.apply() // A flag that is wrong is left unset.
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

func (c *completer) Secrets() (candidates []completions.Candidate) {
	all, _ := vault.List()
	for _, s := range all {
		candidates = append(candidates, completions.Candidate{Value: s.Name, Description: s.Kind})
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
	ref := target.Ref{Word: word}
	if c.command != nil {
		ref = target.Ref{Command: c.command}
	}
	s, err := c.options.resolver(c.env).Resolve(ref)
	if err != nil {
		return false
	}
	unlock := func() {}
	if c.options.offline == nil { // Take a lock, because another completion may be starting the same server.
		s.ConnectTimeout = fillTimeout
		if release, err := cache.Lock(c.ctx, s.Identity()); err == nil { // Without a cache, there is nothing to wait for.
			unlock = release
		}
	}
	route, err := c.options.open(c.ctx, c.env, s, false)
	if err != nil {
		unlock()
		return false
	}
	c.stored = &client.Stored{Route: route}
	c.close = func() {
		c.stored.Close()
		route.Close()
		unlock()
	}
	return true
}
