package commands

import (
	"cmp"
	"context"
	"os"
	"regexp"
	"slices"
	"strings"

	"mcpq/internal/client"
	"mcpq/internal/search"
	"mcpq/internal/target"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

type listOptions struct {
	clientOptions
	pattern    *regexp.Regexp
	all, brief bool
}

func listCommand(e *env) *cli.Command {
	var o listOptions
	return &cli.Command{
		Usage:     "list what a server offers, or the known servers",
		ArgsUsage: "[SERVER [tools|resources|templates|prompts|skills|events]]",
		UsageText: `mcpq list
mcpq list demo
mcpq list demo prompts -q '.[].name'
mcpq list --all --grep 'issue|ticket'`,
		Description: "Lists the server's tools, or the kind of item named after SERVER. " +
			"Prints one item per line, with tab-separated fields and the name or URI first.\n\n" +
			"Without SERVER, lists the known servers without starting them.",
		Flags: append(group("Search",
			parsedInto(&o.pattern, "grep", "`PATTERN` list only items whose name or description matches this regular expression, ignoring case",
				func(pattern string) (*regexp.Regexp, error) { return regexp.Compile("(?i)" + pattern) }),
			toggle(&o.all, "all", "list the items of every known server"),
			toggle(&o.live, "refresh", "for a group, ask each member instead of using cached lists"),
			toggle(&o.brief, "brief", "print NAME(ARGS) and only the first sentence of the description"),
		), o.flags(e)...),
		Action: action(e, &o, runList),
	}
}

func runList(ctx context.Context, e *env, o *listOptions, words []string) error {
	printer, err := o.output.printer(e)
	switch {
	case err != nil:
		return err
	case o.all:
		return listEverywhere(ctx, e, o, printer, words)
	case len(words) == 0 && e.line.tail == nil:
		return listServers(ctx, e, o, printer)
	}
	ref, rest, err := e.line.splitServer(words, 0, 1)
	if err != nil {
		return err
	}
	list, err := listNamed(rest)
	if err != nil {
		return err
	}
	return o.withClient(ctx, e, ref, func(c *client.Client) error {
		items, err := o.fetch(ctx, c, list)
		if err != nil {
			return err
		}
		return o.printItems(ctx, printer, list, items)
	})
}

func listNamed(words []string) (mcp.List, error) {
	if len(words) == 0 {
		return mcp.Tools(), nil
	}
	var names []string
	for _, list := range mcp.EveryList() {
		if names = append(names, list.Name); list.Name == words[0] {
			return list, nil
		}
	}
	return mcp.List{}, fault.Usage.Errorf("there is no list of %q%s", words[0], suggest.Hint(words[0], names))
}

func (o *listOptions) fetch(ctx context.Context, c *client.Client, list mcp.List) ([]rawjson.Value, error) {
	ctx, cancel := c.WithTimeout(ctx)
	defer cancel()
	items, err := c.List(ctx, list)
	return slices.DeleteFunc(items, func(item rawjson.Value) bool {
		item = described(list, item)
		return !o.matches(item.Get(list.Key).Text(), item.Get("name").Text(), item.Get("title").Text(), item.Get("description").Text())
	}), err
}

// described returns a skill's frontmatter with its URI added, so that it has the same fields as other items. Any other item is
// returned unchanged.
func described(list mcp.List, item rawjson.Value) rawjson.Value {
	if list == mcp.Skills() {
		return item.Get("frontmatter").With("uri", item.Get("uri"))
	}
	return item
}

func (o *listOptions) matches(texts ...string) bool {
	return o.pattern == nil || slices.ContainsFunc(texts, o.pattern.MatchString)
}

// listEverywhere implements --all. It prints the items of the servers that answered, and then fails if any server failed.
func listEverywhere(ctx context.Context, e *env, o *listOptions, printer *output.Printer, words []string) error {
	list, err := listNamed(words)
	if err = cmp.Or(e.line.expect(words, 0, 1), err); err != nil {
		return err
	}
	o.forManyServers(e)
	refs, err := o.resolver(e).Distinct()
	if err != nil {
		return err
	}
	items, failures := fromEach(e, refs, func(ref target.Ref) (items []rawjson.Value, err error) {
		err = o.withClient(ctx, e, ref, func(c *client.Client) (err error) {
			items, err = o.fetch(ctx, c, list)
			return err
		})
		return items, err
	})
	if err := o.printItems(ctx, printer, list, items); err != nil || cmp.Or(failures...) == nil {
		return err
	}
	return fault.Failed.Errorf("some servers could not be listed")
}

func (o *listOptions) printItems(ctx context.Context, printer *output.Printer, list mcp.List, items []rawjson.Value) error {
	if printer.Structured() {
		return printer.Value(ctx, rawjson.ArrayOf(items...))
	}
	heading := []string{strings.ToUpper(list.Singular()), "DESCRIPTION"}
	if list == mcp.Skills() {
		heading = slices.Insert(heading, 1, "URI")
	} else if list.Key != "name" {
		heading = slices.Insert(heading, 1, "NAME", "TYPE")
	}
	if o.all {
		heading = slices.Insert(heading, 1, "SERVER")
	}
	rows, aligned := make([][]string, len(items)), printer.Aligned()
	for i, item := range items {
		if rows[i] = o.itemRow(list, described(list, item), aligned); o.all {
			rows[i] = slices.Insert(rows[i], 1, item.Get("server").Text())
		}
	}
	return printer.Table(heading, rows)
}

func (o *listOptions) itemRow(list mcp.List, item rawjson.Value, aligned bool) []string {
	key, description := item.Get(list.Key).Text(), output.OneLine(item.Get("description").Or(item.Get("title")).Text())
	if o.brief {
		description = search.FirstSentence(item)
	}
	switch {
	case list == mcp.Skills():
		return []string{item.Get("name").Text(), key, description}
	case list.Key != "name":
		return []string{key, item.Get("name").Text(), item.Get("mimeType").Text(), description}
	case aligned || o.brief:
		key += client.SchemaOf(list, item).Signature()
	}
	return []string{key, description}
}

func listServers(ctx context.Context, e *env, o *listOptions, printer *output.Printer) error {
	known, err := o.resolver(e).Checked()
	if err != nil {
		return err
	}
	known = slices.DeleteFunc(known, func(s target.Known) bool { return !o.matches(s.Name, s.Target) })
	if printer.Structured() {
		return printer.Value(ctx, rawjson.Of(known))
	}
	heading, rows := []string{"SERVER", "TARGET", "SOURCE", "STATE"}, make([][]string, len(known))
	for i, s := range known {
		if rows[i] = []string{s.Name, s.Target, s.Source, s.State}; printer.Aligned() { // The last column is cut to fit.
			heading, rows[i] = []string{"SERVER", "STATE", "SOURCE", "TARGET"}, []string{s.Name, s.State, withTilde(s.Source), s.Target}
		}
	}
	return printer.Table(heading, rows)
}

func withTilde(path string) string {
	if dir, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, dir+string(os.PathSeparator)) {
		return "~" + path[len(dir):]
	}
	return path
}
