//go:build unix

package acceptance

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcpq/internal/policy"
	"mcpq/internal/store/callers"
	confinement "mcpq/internal/system/sandbox"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
	"mcpq/test/rig"
)

// This file has the routes by which a server can be reached. Each guarantee is written once, in
// rules_test.go or work_test.go, and must have the same outcome on all of them, in both eras.

// A route leads to the entry "a". Its groups have "b" too.
type route struct {
	name string
	// word is the SERVER that a client names, and prefix what that puts in front of a's names.
	word, prefix string
	// groups has the members of each group's entry.
	groups map[string]string
	// kept are the entries that have "keep", and session is the one that the session "s" is started for.
	kept    []string
	session string
}

func routes() []route {
	group, nested := map[string]string{"g": "a,b"}, map[string]string{"g": "a", "outer": "g,b"}
	return []route{
		{name: "direct", word: "a"},
		{name: "kept", word: "a", kept: []string{"a"}},
		{name: "session", word: "@s", session: "a"},
		{name: "group", word: "g", prefix: "a__", groups: group},
		{name: "group of kept members", word: "g", prefix: "a__", groups: group, kept: []string{"a", "b"}},
		{name: "kept group", word: "g", prefix: "a__", groups: group, kept: []string{"g"}},
		{name: "group in a session", word: "@s", prefix: "a__", groups: group, session: "g"},
		{name: "group of groups", word: "outer", prefix: "g__a__", groups: nested},
		{name: "group of a kept group", word: "outer", prefix: "g__a__", groups: nested, kept: []string{"g"}},
		{name: "group with a session", word: "g", prefix: "s__", groups: map[string]string{"g": "@s,b"}, session: "a"},
	}
}

// outerEntry is the entry nearest to the client.
func (r route) outerEntry() string {
	if r.word == "@s" {
		return r.session
	}
	return r.word
}

// member is the name by which a rule in front of the route allows the server a.
func (r route) member() string {
	if first, _, isGroup := strings.Cut(r.groups[r.outerEntry()], ","); isGroup {
		return first
	}
	return "a"
}

// A configEntry is one in the config file.
type configEntry struct {
	Command string              `json:"command,omitzero"`
	Args    []string            `json:"args,omitzero"`
	URL     string              `json:"url,omitzero"`
	Server  string              `json:"server,omitzero"`
	Keep    string              `json:"keep,omitzero"`
	Pin     string              `json:"pin,omitzero"`
	Sandbox *confinement.Policy `json:"sandbox,omitzero"`
	policy.Rule
}

// A cell is one route in one era, with a home of its own.
type cell struct {
	sandbox
	route
	era     string
	entries map[string]*configEntry
	// idle is how long its sessions and kept servers last.
	idle string
}

func onEveryRoute(t *testing.T, guarantee func(*cell)) {
	t.Helper()
	t.Parallel()
	for _, r := range routes() {
		for _, era := range []string{"legacy", "modern"} {
			t.Run(r.name+"/"+era, func(t *testing.T) { guarantee(&cell{sandbox: newSandbox(t), route: r, era: era, idle: "5m"}) })
		}
	}
}

// stockedServer returns an entry whose tools are in tools.json, and which notes in peer.log what reaches it.
func (c *cell) stockedServer(quirks ...string) configEntry {
	c.writeTools(true)
	files := []string{"tools=" + c.path("tools.json"), "events=" + c.path("events"), "log=" + c.path("peer.log")}
	return configEntry{Command: "peer", Args: slices.Concat([]string{"raw", "stocked", c.era}, files, quirks)}
}

// writeTools marks all as read-only but "write", and "turning" as it is told to.
func (c *cell) writeTools(isTurningReadOnly bool) {
	tool := func(name string, isReadOnly bool, rest string) string {
		return fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":%t}%s}`, name, isReadOnly, rest)
	}
	tools := []string{
		tool("write", false, ""), tool("turning", isTurningReadOnly, ""),
		tool("click", true, `,"_meta":{"ui":{"visibility":["app"]}}`), tool("job", true, `,"execution":{"taskSupport":"required"}`),
	}
	for name := range strings.FieldsSeq("open secret hidden reply ask rooted announce hang crash count probe") {
		tools = append(tools, tool(name, true, ""))
	}
	c.write("tools.json", "["+strings.Join(tools, ",")+"]")
}

// lay writes the route's entries, with a as the server that it leads to.
func (c *cell) lay(a configEntry) {
	c.entries = map[string]*configEntry{"a": &a, "b": {Command: "peer", Args: []string{"raw", "sound", c.era, "log=" + c.path("b.log")}}}
	for name, members := range c.groups {
		c.entries[name] = &configEntry{Server: "group:" + members}
	}
	for _, name := range c.kept {
		c.entries[name].Keep = c.idle
	}
	c.save()
	c.Cleanup(func() { c.run("mcpq", "session", "stop", "--all") })
}

func (c *cell) startSession() {
	if c.session != "" {
		c.run("mcpq", "session", "start", "s", c.session, "--idle", c.idle)
	}
}

func (c *cell) open(a configEntry) {
	c.lay(a)
	c.startSession()
}

// save replaces mcpq's own config file in one step, as an editor does.
func (c *cell) save() {
	c.write("next.json", string(rig.Must(json.Marshal(map[string]map[string]*configEntry{"mcpServers": c.entries}))(c)))
	own := c.path("home/.config/mcpq/config.json")
	if err := cmp.Or(os.MkdirAll(filepath.Dir(own), 0o700), os.Rename(c.path("next.json"), own)); err != nil {
		c.Fatal(err)
	}
}

// admit writes team.json. A caller's token is its name.
func (c *cell) admit(rules map[string]policy.Rule) {
	all := map[string]callers.Entry{}
	for name, rule := range rules {
		all[name] = callers.Entry{TokenSHA256: callers.Digest(name), Rule: rule}
	}
	c.write("next.json", string(rig.Must(json.Marshal(map[string]map[string]callers.Entry{"callers": all}))(c)))
	if err := os.Rename(c.path("next.json"), c.path("team.json")); err != nil {
		c.Fatal(err)
	}
}

// serve starts a proxy for the route, with the callers of team.json.
func (c *cell) serve(flags ...string) runningProxy {
	return c.proxy(slices.Concat([]string{c.word, "--callers", "team.json"}, flags)...)
}

// A routeClient reaches the route's server through a bridge, in the cell's era.
type routeClient struct {
	*cell
	conn *mcpconn.Conn
}

func (c *cell) connect(p runningProxy, token string, h mcpconn.Handler) routeClient {
	c.Helper()
	return c.dial(mcpconn.Endpoint{URL: rig.Must(url.Parse(p.url))(c), Header: http.Header{"Authorization": {"Bearer " + token}}}, h)
}

// host starts serve-stdio for the route.
func (c *cell) host(flags ...string) routeClient {
	c.Helper()
	return c.dial(mcpconn.Command{Argv: slices.Concat([]string{"mcpq", "serve-stdio", c.word}, flags), Env: rig.HomeIn(c.dir), Dir: c.dir}, mcpconn.Handler{})
}

func (c *cell) dial(target mcpconn.Target, h mcpconn.Handler) routeClient {
	c.Helper()
	conn := rig.Must(mcpconn.Connect(c.Context(), target, mcpconn.Options{
		Protocol: mcpconn.Protocol(c.era), ConnectTimeout: rig.Timeout, Handler: h, Capabilities: rawjson.Value(`{"elicitation":{},"roots":{}}`),
	}))(c)
	c.Cleanup(func() { conn.Close() })
	return routeClient{c, conn}
}

func (c routeClient) request(method, params string, h mcpconn.Handler) (rawjson.Value, error) {
	ctx, cancel := context.WithTimeout(c.Context(), rig.Timeout)
	defer cancel()
	return c.conn.Call(ctx, method, rawjson.Value(params), h)
}

// call calls one of a's tools. More has further params, after a comma.
func (c routeClient) call(tool, more string) (rawjson.Value, error) {
	return c.request("tools/call", fmt.Sprintf(`{"name":%q%s}`, c.prefix+tool, more), mcpconn.Handler{})
}

// arrivals counts the requests in a server's log that have a method and a name or URI.
func (c *cell) arrivals(log, method, name string) (count int) {
	text, _ := os.ReadFile(c.path(log)) // Until the server has started, nothing has arrived.
	for line := range bytes.Lines(text) {
		m := rawjson.Value(line)
		if params := m.Get("params"); m.Get("method").Is(method) && params.Get("name").Or(params.Get("uri")).Text() == name {
			count++
		}
	}
	return count
}

func (c *cell) eventually(what string, condition func() bool) {
	c.Helper()
	if !rig.Eventually(condition) {
		c.Fatalf("it never came about that %s", what)
	}
}
