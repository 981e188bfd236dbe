package commands

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpq/internal/client"
	"mcpq/internal/target"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

func statusCommand(e *env) *cli.Command {
	var o clientOptions
	return &cli.Command{
		Usage: "check that servers are reachable", ArgsUsage: "[SERVER...]",
		UsageText: `mcpq status
mcpq status demo -q '.[0].protocol'`,
		Description: "Connects to the given servers in parallel, and prints the status of each. Without SERVER, checks every known server. " +
			"Exits 1 if any check fails.\n\n" +
			"Each check times out after 20 seconds, unless you set --timeout.",
		Flags:  slices.Concat(o.output.lineFlags(), o.output.tableFlags(), o.clientFlags(e)),
		Action: action(e, &o, runStatus),
	}
}

func runStatus(ctx context.Context, e *env, o *clientOptions, words []string) error {
	printer, err := o.output.printer(e)
	if err != nil {
		return err
	}
	o.forManyServers(e)
	o.live = true
	refs, err := e.line.servers(words, o.resolver(e).Usable)
	if err != nil {
		return err
	}
	reports := make([]client.Report, len(refs))
	var printing sync.Mutex
	client.ForEach(len(refs), func(i int) {
		reports[i] = statusOf(ctx, e, o, refs[i])
		printing.Lock()
		defer printing.Unlock()
		if !printer.Structured() { // Text reports are printed as they arrive.
			err = cmp.Or(err, printer.Text(e.streams.Secrets.Redact(reportText(reports[i]))))
		}
	})
	if printer.Structured() {
		err = printer.Value(ctx, e.streams.Secrets.RedactJSON(rawjson.Of(reports)))
	}
	if err == nil && slices.ContainsFunc(reports, func(r client.Report) bool { return !r.OK }) {
		err = output.Silent{Err: fault.Failed.Errorf("some servers failed their check")}
	}
	return err
}

// statusOf checks one server. The report includes the state of the login even if the server cannot be reached.
func statusOf(ctx context.Context, e *env, o *clientOptions, ref target.Ref) client.Report {
	r, start := client.Report{Name: ref.String()}, time.Now()
	if ref.Word == "" {
		r.Name = ref.Command[0]
	}
	s, answers, err := o.prepare(e, ref)
	if err == nil {
		err = o.withRoute(ctx, e, s, o.mayLogIn(e), func(route *target.Route) error {
			err := o.connect(ctx, e, route, answers, func(c *client.Client) error { return c.Describe(ctx, &r, start) })
			if err == nil || fault.KindOf(err) == fault.Auth { // A server card can be read without a login.
				r.Card = route.Card(ctx)
			}
			if route.Auth != nil {
				r.Login = new(route.Auth.State())
			}
			return err
		})
	}
	if r.OK = err == nil; !r.OK {
		r.Error = e.streams.ErrorJSON(err)
	}
	return r
}

func reportText(r client.Report) string {
	var text strings.Builder
	line := func(label, value string) {
		if value = output.OneLine(value); value != "" {
			fmt.Fprintf(&text, "  %-13s %s\n", label, value)
		}
	}
	if r.OK {
		fmt.Fprintf(&text, "%s: ok, %.0f ms\n", r.Name, r.LatencyMs)
	} else {
		fmt.Fprintf(&text, "%s: failed\n", r.Name)
	}
	line("error", r.Error.Get("message").Text())
	line("server", r.ServerInfo.Get("name").Text()+" "+r.ServerInfo.Get("version").Text())
	line("transport", r.Transport)
	line("protocol", r.Protocol)
	line("capabilities", strings.Join(r.Capabilities.Names(), ", "))
	var counts []string
	for _, list := range mcp.EveryList() {
		if count, counted := r.Counts[list.Name]; counted {
			counts = append(counts, fmt.Sprint(list.Name, " ", count))
		}
	}
	line("offers", strings.Join(counts, ", "))
	line("card", strings.Join([]string{r.Card.Get("name").Text(), r.Card.Get("version").Text(), r.Card.Get("description").Text()}, " "))
	if r.Login != nil {
		line("login", r.Login.Status+" "+r.Login.Issuer)
	}
	line("instructions", fmt.Sprintf("%.200s", r.Instructions.Text()))
	return text.String()
}
