package commands

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/client"
	"mcpq/internal/search"
	"mcpq/internal/target"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

type searchOptions struct {
	clientOptions
	in    []string
	limit int
}

func searchCommand(e *env) *cli.Command {
	o := searchOptions{limit: 10}
	return &cli.Command{
		Usage: "find a tool among all your servers", ArgsUsage: "WORD...",
		UsageText: `mcpq search draw a picture
mcpq search open issues --in github --limit 3 --json`,
		Description: "Prints the best matches first, one per line. " +
			"The tab-separated fields are the tool, its server, its arguments, and the first sentence of its description.\n\n" +
			"Uses cached tool lists, and starts a server only if its list is missing or stale.",
		Flags: slices.Concat(group("Search",
			repeated(&o.in, "in", "`SERVER` search only this server; may be repeated"),
			number(&o.limit, "limit", "maximum number of tools to print"),
			toggle(&o.live, "refresh", "ask every server for its tools instead of using cached lists"),
		), o.output.flags(), o.output.tableFlags(), o.clientFlags(e)),
		Action: action(e, &o, runSearch),
	}
}

func runSearch(ctx context.Context, e *env, o *searchOptions, words []string) error {
	printer, err := o.output.printer(e)
	if err = cmp.Or(e.line.expect(words, 1, anyNumber), err); err != nil {
		return err
	}
	o.forManyServers(e)
	refs, err := e.line.servers(o.in, o.resolver(e).Distinct)
	if err != nil {
		return err
	}
	tools, failures := fromEach(e, refs, func(ref target.Ref) ([]rawjson.Value, error) { return o.toolsOf(ctx, e, ref) })
	if err := cmp.Or(failures...); (o.in != nil || e.line.tail != nil) && !slices.Contains(failures, nil) {
		return fmt.Errorf("there is nothing to search: %w", err)
	}
	found := search.Rank(tools, strings.Join(words, " "), o.limit)
	if printer.Structured() {
		return printer.Value(ctx, rawjson.ArrayOf(found...))
	}
	rows := make([][]string, len(found))
	for i, tool := range found {
		rows[i] = []string{tool.Get("name").Text(), tool.Get("server").Text(), schema.New(tool.Get("inputSchema")).Signature(), search.FirstSentence(tool)}
	}
	return printer.Table([]string{"TOOL", "SERVER", "ARGUMENTS", "DESCRIPTION"}, rows)
}

// toolsOf returns a server's tools, from the cache if that is fresh. If asking the server fails, it returns the stale list, if
// any, with the error.
func (o *searchOptions) toolsOf(ctx context.Context, e *env, ref target.Ref) (tools []rawjson.Value, err error) {
	s, answers, err := o.prepare(e, ref)
	if err != nil {
		return nil, err
	}
	err = o.withRoute(ctx, e, s, o.mayLogIn(e), func(route *target.Route) error {
		stored, found := route.Stored(mcp.Tools(), answers.Capabilities())
		if tools = stored.Items; found && !stored.Expired && !o.live {
			return nil
		}
		return o.connect(ctx, e, route, answers, func(c *client.Client) error {
			ctx, cancel := c.WithTimeout(ctx)
			defer cancel()
			fresh, err := c.List(ctx, mcp.Tools())
			if err == nil {
				tools = fresh
			}
			return err
		})
	})
	return slices.DeleteFunc(tools, func(tool rawjson.Value) bool { return s.IsSwitchedOff(tool.Get("name").Text()) }), err
}
