package commands

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

type listOptions struct {
	clientOptions
	pattern *regexp.Regexp
	all     bool
}

func (a *app) listCommand() *cli.Command {
	var o listOptions
	return &cli.Command{
		Usage:     "list what a server offers, or the known servers",
		ArgsUsage: "[SERVER [tools|resources|templates|prompts]]",
		UsageText: `mcpq list
mcpq list demo
mcpq list demo prompts -q '.[].name'
mcpq list --all --grep 'issue|ticket'`,
		Description: "Prints an item a line, tab-separated, with its name or URI first. Without SERVER, lists the known servers and starts none.",
		Flags: append(group("Search",
			parsedInto(&o.pattern, "grep", "`PATTERN` keep items whose name or description matches, in any case",
				func(pattern string) (*regexp.Regexp, error) { return regexp.Compile("(?i)" + pattern) }),
			toggle(&o.all, "all", "list the items of every known server"),
		), a.clientFlags(&o.clientOptions)...),
		Action: action(&o, a.list),
	}
}

func (a *app) list(ctx context.Context, o *listOptions, words []string) error {
	printer, err := a.printer(&o.output)
	switch {
	case err != nil:
		return err
	case o.all:
		return a.listEverywhere(ctx, o, printer, words)
	case len(words) == 0 && a.line.tail == nil:
		return a.listServers(ctx, o, printer)
	}
	word, rest, err := a.splitServer(words, 0, 1)
	if err != nil {
		return err
	}
	list, err := listNamed(rest)
	if err != nil {
		return err
	}
	items, err := a.fetchList(ctx, o, word, list)
	if err != nil {
		return err
	}
	return printItems(ctx, printer, list, items, false)
}

func listNamed(words []string) (mcp.List, error) {
	if len(words) == 0 {
		return mcp.Tools(), nil
	}
	var names []string
	for _, list := range mcp.Lists() {
		if names = append(names, list.Name); list.Name == words[0] {
			return list, nil
		}
	}
	return mcp.List{}, fault.Usage.Errorf("there is no list of %q%s", words[0], suggest.Hint(words[0], names))
}

func (a *app) fetchList(ctx context.Context, o *listOptions, word string, list mcp.List) ([]rawjson.Value, error) {
	c, err := a.connectTo(ctx, &o.clientOptions, word, nil)
	if err != nil {
		return nil, err
	}
	if o.all { // Left until the exit, the servers would be stopped one after another.
		defer c.conn.Close()
	}
	ctx, cancel := c.limited(ctx)
	defer cancel()
	items, err := c.list(ctx, list)
	return slices.DeleteFunc(items, func(item rawjson.Value) bool {
		return !o.matches(item.Get(list.Key).Text(), item.Get("name").Text(), item.Get("title").Text(), item.Get("description").Text())
	}), err
}

func (o *listOptions) matches(texts ...string) bool {
	return o.pattern == nil || slices.ContainsFunc(texts, o.pattern.MatchString)
}

// listEverywhere prints what it could get, and then fails if any server did.
func (a *app) listEverywhere(ctx context.Context, o *listOptions, printer *output.Printer, words []string) error {
	list, err := listNamed(words)
	if err = cmp.Or(a.expect(words, 0, 1), err); err != nil {
		return err
	}
	names, err := a.usableServers(o.configFile)
	if err != nil {
		return err
	}
	o.surveying()
	found, failures := make([][]rawjson.Value, len(names)), make([]error, len(names))
	forEach(names, func(i int, name string) {
		if found[i], failures[i] = a.fetchList(ctx, o, name, list); failures[i] != nil {
			a.streams.Warn(fmt.Sprintf("%s: %v", name, failures[i]))
		}
		for j, item := range found[i] {
			found[i][j] = item.WithText("server", name)
		}
	})
	if err := printItems(ctx, printer, list, slices.Concat(found...), true); err != nil || cmp.Or(failures...) == nil {
		return err
	}
	return fault.Failed.Errorf("some servers could not be listed")
}

func printItems(ctx context.Context, printer *output.Printer, list mcp.List, items []rawjson.Value, withServer bool) error {
	if printer.Structured() {
		return printer.Value(ctx, rawjson.ArrayOf(items...))
	}
	heading := []string{strings.ToUpper(strings.TrimSuffix(list.Name, "s")), "DESCRIPTION"}
	if list.Key != "name" {
		heading = slices.Insert(heading, 1, "NAME", "TYPE")
	}
	if withServer {
		heading = slices.Insert(heading, 1, "SERVER")
	}
	rows, aligned := make([][]string, len(items)), printer.Aligned()
	for i, item := range items {
		if rows[i] = itemRow(list, item, aligned); withServer {
			rows[i] = slices.Insert(rows[i], 1, item.Get("server").Text())
		}
	}
	return printer.Table(heading, rows)
}

func itemRow(list mcp.List, item rawjson.Value, withSignature bool) []string {
	key, description := item.Get(list.Key).Text(), output.OneLine(item.Get("description").Or(item.Get("title")).Text())
	switch {
	case list.Key != "name":
		return []string{key, item.Get("name").Text(), item.Get("mimeType").Text(), description}
	case withSignature && list == mcp.Tools():
		key = signature(key, schema.New(item.Get("inputSchema")))
	case withSignature:
		key = signature(key, schema.New(promptSchema(item)))
	}
	return []string{key, description}
}
