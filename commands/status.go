package commands

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"mcpq/auth"
	"mcpq/internal/base/fault"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

func (a *app) statusCommand() *cli.Command {
	var o clientOptions
	return &cli.Command{
		Usage: "check servers", ArgsUsage: "[SERVER...]",
		UsageText: `mcpq status
mcpq status demo -q '.[0].protocol'`,
		Description: "Checks the servers at the same time, or else every known one. Each has 20 seconds, unless --timeout says otherwise. " +
			"Exits 1 if any check fails.",
		Flags:  slices.Concat(o.output.lineFlags(), a.connectFlags(&o.connectOptions)),
		Action: action(&o, a.status),
	}
}

// A report is the outcome of checking one server.
type report struct {
	Name         string         `json:"name"`
	OK           bool           `json:"ok"`
	Error        rawjson.Value  `json:"error,omitzero"`
	LatencyMs    float64        `json:"latencyMs,omitzero"`
	Transport    string         `json:"transport,omitzero"`
	Protocol     string         `json:"protocol,omitzero"`
	ServerInfo   rawjson.Value  `json:"serverInfo,omitzero"`
	Instructions rawjson.Value  `json:"instructions,omitzero"`
	Capabilities rawjson.Value  `json:"capabilities,omitzero"`
	Counts       map[string]int `json:"counts,omitzero"`
	Login        *auth.State    `json:"login,omitzero"`
}

func (a *app) status(ctx context.Context, o *clientOptions, words []string) error {
	printer, err := a.printer(&o.output)
	if a.line.tail != nil && err == nil {
		_, _, err = a.splitServer(nil, 0, 0)
		words = append(words, "")
	}
	if len(words) == 0 && err == nil {
		words, err = a.usableServers(o.configFile)
	}
	if err != nil {
		return err
	}
	o.surveying()
	reports := make([]report, len(words))
	var printing sync.Mutex
	forEach(words, func(i int, word string) {
		reports[i] = a.check(ctx, o, word)
		printing.Lock()
		defer printing.Unlock()
		if !printer.Structured() { // each as it comes
			err = cmp.Or(err, printer.Text(a.streams.Secrets.Redact(reports[i].String())))
		}
	})
	if printer.Structured() {
		err = printer.Value(ctx, a.streams.Secrets.RedactJSON(rawjson.Of(reports)))
	}
	if err == nil && slices.ContainsFunc(reports, func(r report) bool { return !r.OK }) {
		err = output.Silent{Err: fault.Failed.Errorf("some servers failed their check")}
	}
	return err
}

func (a *app) check(ctx context.Context, o *clientOptions, word string) report {
	r := report{Name: (&server{Word: word}).String()}
	if word == "" {
		r.Name = a.line.tail[0]
	}
	start := time.Now()
	c, err := a.connectTo(ctx, o, word, nil)
	if err == nil {
		r.LatencyMs = float64(time.Since(start).Microseconds()) / 1000
		err = r.fill(ctx, c)
		c.conn.Close()
	}
	if c != nil && c.login != nil {
		r.Login = new(c.login.State())
	}
	if r.OK = err == nil; !r.OK {
		r.Error = a.streams.ErrorJSON(err)
	}
	return r
}

func (r *report) fill(ctx context.Context, c *client) error {
	server := c.conn.Server()
	r.Transport, r.Protocol, r.Counts = string(server.Transport), server.Version, map[string]int{}
	r.ServerInfo, r.Instructions, r.Capabilities = server.Info, server.Instructions, server.Capabilities
	ctx, cancel := c.limited(ctx)
	defer cancel()
	for _, list := range mcp.Lists() {
		if server.Offers(list.Capability) {
			items, err := c.list(ctx, list)
			if err != nil {
				return err
			}
			r.Counts[list.Name] = len(items)
		}
	}
	return nil
}

func (r report) String() string {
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
	for _, list := range mcp.Lists() {
		if count, counted := r.Counts[list.Name]; counted {
			counts = append(counts, fmt.Sprint(list.Name, " ", count))
		}
	}
	line("offers", strings.Join(counts, ", "))
	if r.Login != nil {
		line("login", r.Login.Status+" "+r.Login.Issuer)
	}
	line("instructions", fmt.Sprintf("%.200s", r.Instructions.Text()))
	return text.String()
}
