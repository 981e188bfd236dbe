//go:build unix

package acceptance

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"mcpq/internal/policy"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
	"mcpq/test/rig"
)

// This file has the guarantees about rules, on every route. The judge is the server's own log.

// An item is something that the server a offers, under its own name.
type item struct {
	kind policy.Kind
	name string
}

func tool(name string) item { return item{policy.Tool, name} }

func ofEveryKind(name string) []item {
	return []item{tool(name), {policy.Prompt, name}, {policy.Event, name}, {policy.Resource, "test://" + name}}
}

// try uses an item, and reports whether that reached the server and whether the item is listed.
func (c routeClient) try(it item) (ran, isListed bool, err error) {
	c.Helper()
	method := map[policy.Kind]string{policy.Tool: "tools/call", policy.Prompt: "prompts/get", policy.Event: "events/poll", policy.Resource: "resources/read"}[it.kind]
	list, offered := it.kind.List(), c.prefix+it.name
	if it.kind == policy.Resource {
		offered = it.name
	}
	before := c.arrivals("peer.log", method, it.name)
	_, err = c.request(method, fmt.Sprintf(`{%q:%q}`, list.Key, offered), mcpconn.Handler{})
	listing, _ := c.request(list.Method, "{}", mcpconn.Handler{}) // A list that is refused has nothing in it.
	return c.arrivals("peer.log", method, it.name) > before, strings.Contains(string(listing), strconv.Quote(offered)), err
}

func (c routeClient) expectAllowed(why string, items ...item) {
	c.Helper()
	for _, it := range items {
		if ran, isListed, err := c.try(it); !ran || !isListed || err != nil {
			c.Errorf("%s: %v should be allowed: ran %t, listed %t, error %v", why, it, ran, isListed, err)
		}
	}
}

func (c routeClient) expectRefused(why string, items ...item) {
	c.Helper()
	for _, it := range items {
		if ran, isListed, err := c.try(it); ran || isListed || err == nil {
			c.Errorf("%s: %v should be refused: ran %t, listed %t, error %v", why, it, ran, isListed, err)
		}
	}
}

// A ruleRow is a rule, and what it must refuse. Each field is the only reason for one of the refusals. All rules allow the "open" items.
type ruleRow struct {
	name    string
	rule    policy.Rule
	refused []item
}

// ruleRows writes the rules for a place from which a's names have a prefix.
func ruleRows(prefix string) []ruleRow {
	open := []string{prefix + "open"}
	return []ruleRow{
		{"denying", policy.Rule{
			DenyTools: []string{"secret", prefix + "hidden"}, DenyPrompts: []string{"secret"}, DenyEvents: []string{"secret"},
			DenyResources: []string{"test://sec*"}, ReadOnly: true,
		}, append(ofEveryKind("secret"), tool("hidden"), tool("write"))},
		{"allowing", policy.Rule{
			AllowTools: open, AllowPrompts: open, AllowEvents: open, AllowResources: []string{"test://op*"},
		}, append(ofEveryKind("secret"), tool("count"))},
	}
}

func flagsOf(rule policy.Rule) (flags []string) {
	for _, field := range rule.Fields() {
		for _, value := range *field.List {
			flags = append(flags, "--"+field.Flag, value)
		}
	}
	return append(flags, fmt.Sprintf("--%s=%t", policy.ReadOnlyFlag, rule.ReadOnly))
}

func (c routeClient) expectRow(source string, row ruleRow) {
	c.Helper()
	c.expectAllowed(source+" "+row.name, ofEveryKind("open")...)
	c.expectRefused(source+" "+row.name, row.refused...)
}

func TestEveryFieldOfARuleIsInTheMatrix(t *testing.T) {
	covered := map[string]func(*testing.T){
		"AllowServers": TestAllowedMembersOnEveryRoute, "OnlyNamed": TestCallersRulesOnEveryRoute,
		"HideAppOnly": TestFlagsOnEveryRoute, "WithholdRoots": TestRootsOnEveryRoute, "Pin": TestPinsOnEveryRoute,
	}
	for field := range reflect.TypeFor[policy.Rule]().Fields() {
		isSet := func(row ruleRow) bool { return !reflect.ValueOf(row.rule).FieldByIndex(field.Index).IsZero() }
		if covered[field.Name] == nil && !slices.ContainsFunc(ruleRows(""), isSet) {
			t.Errorf("no test shows that Rule.%s holds on every route", field.Name)
		}
	}
}

func TestCallersRulesOnEveryRoute(t *testing.T) {
	onEveryRoute(t, func(c *cell) {
		c.open(c.stockedServer())
		rules := map[string]policy.Rule{"free": {}, "named": {AllowTools: []string{c.prefix + "reply"}}}
		for _, row := range ruleRows(c.prefix) {
			rules[row.name] = row.rule
		}
		c.admit(rules)
		p := c.serve()
		free := c.connect(p, "free", mcpconn.Handler{})
		for _, row := range ruleRows(c.prefix) {
			free.expectAllowed("no rule", row.refused...)
			c.connect(p, row.name, mcpconn.Handler{}).expectRow("a caller", row)
		}

		named, linked := c.connect(p, "named", mcpconn.Handler{}), item{policy.Resource, "test://linked"}
		named.expectRefused("only what is named", ofEveryKind("linked")[1:]...)
		rig.Must(named.call("reply", `,"arguments":{"with":{"content":[{"type":"resource_link","name":"l","uri":"test://linked"}]}}`))(c)
		named.expectAllowed("a link", linked)

		reader := c.connect(p, "denying", mcpconn.Handler{})
		reader.expectAllowed("its mark", tool("turning"))
		c.writeTools(false)
		rig.Must(reader.call("announce", ""))(c)
		c.eventually("the notice arrived", func() bool { ran, isListed, _ := reader.try(tool("turning")); return !ran && !isListed })
	})
}

func TestFlagsOnEveryRoute(t *testing.T) {
	onEveryRoute(t, func(c *cell) {
		c.open(c.stockedServer("quiet"))
		for _, row := range ruleRows(c.prefix) {
			host := c.host(flagsOf(row.rule)...)
			if host.expectRow("a flag", row); row.rule.ReadOnly { // This server does not announce the change.
				host.expectAllowed("its mark", tool("turning"))
				c.writeTools(false)
				_, err := host.call("turning", "")
				c.expect(fmt.Sprint(c.arrivals("peer.log", "tools/call", "turning"), err), "^1 .*unknown tool")
			}
		}

		host := c.host("--on-demand")
		for name, want := range map[string]int{"count": 1, "click": 0} {
			// A refusal may be an error or a result, and the log is the judge.
			_, _ = host.request("tools/call", fmt.Sprintf(`{"name":"call_tool","arguments":{"name":%q}}`, c.prefix+name), mcpconn.Handler{})
			if got := c.arrivals("peer.log", "tools/call", name); got != want {
				c.Errorf("on demand, %s ran %d times", name, got)
			}
		}
	})
}

// The rules are saved while the bridge and any session run. Each is then also tried by a new command.
func TestEntriesRulesOnEveryRoute(t *testing.T) {
	onEveryRoute(t, func(c *cell) {
		c.open(c.stockedServer())
		host := c.host()
		host.expectAllowed("no rule", tool("write"), tool("count"))
		for name, prefix := range map[string]string{"a": "", c.outerEntry(): c.prefix} {
			for _, row := range ruleRows(prefix) {
				c.entries[name].Rule = row.rule
				c.save()
				last := row.refused[len(row.refused)-1]
				before := c.arrivals("peer.log", "tools/call", last.name)
				if err := c.command("mcpq", "call", c.word, c.prefix+last.name, "--no-check").Run(); err == nil || c.arrivals("peer.log", "tools/call", last.name) > before {
					c.Errorf("a command got past the %s rule of %s", row.name, name)
				}
				c.eventually("the rule took effect", func() bool {
					_, isListed, _ := host.try(last)
					_, showsCount, _ := host.try(tool("count"))
					_, showsOpen, _ := host.try(tool("open"))
					return !isListed && showsOpen && showsCount == row.rule.ReadOnly
				})
				host.expectRow("the entry "+name, row)
			}
			c.entries[name].Rule = policy.Rule{}
			c.save()
			c.eventually("the rule was lifted", func() bool { ran, _, _ := host.try(tool("write")); return ran })
		}
	})
}

func TestAllowedMembersOnEveryRoute(t *testing.T) {
	onEveryRoute(t, func(c *cell) {
		c.open(c.stockedServer())
		onlyA, onlyB := policy.Rule{AllowServers: []string{c.member()}}, policy.Rule{AllowServers: []string{"b"}}
		c.admit(map[string]policy.Rule{"ada": onlyA, "bob": onlyB})
		p := c.serve()
		clients := []routeClient{c.connect(p, "ada", mcpconn.Handler{}), c.host(flagsOf(onlyA)...)}
		for _, client := range clients {
			client.expectAllowed("its member", ofEveryKind("open")...)
		}
		if c.groups == nil {
			if err := c.command("mcpq", "call", p.url, "count", "--no-check", "-H", "Authorization: Bearer bob").Run(); err == nil || c.arrivals("peer.log", "tools/call", "count") > 0 {
				c.Error("a caller used a server that its rule does not name")
			}
			return
		}
		bob := c.connect(p, "bob", mcpconn.Handler{})
		bob.expectRefused("another member", ofEveryKind("open")...)
		for _, client := range append(clients, bob) {
			_, err := client.request("tools/call", `{"name":"b__count"}`, mcpconn.Handler{})
			if ran := c.arrivals("b.log", "tools/call", "count") > 0; ran != (client == bob) || ran != (err == nil) {
				c.Errorf("a call to b ran: %t, with the error %v", ran, err)
			}
		}
	})
}

func TestPinsOnEveryRoute(t *testing.T) {
	onEveryRoute(t, func(c *cell) {
		c.lay(c.stockedServer("quiet"))
		c.run("mcpq", "snapshot", "a", "--keep", "0", "-o", "pin.json")
		c.entries["a"].Pin = c.path("pin.json")
		c.save()
		c.startSession()
		host := c.host()
		host.expectAllowed("as pinned", tool("turning"))
		c.writeTools(false)
		_, err := host.call("turning", "")
		c.expect(fmt.Sprint(c.arrivals("peer.log", "tools/call", "turning"), err), "^1 .*pinned")
		host.expectAllowed("as pinned", tool("open"))
	})
}

func TestRootsOnEveryRoute(t *testing.T) {
	onEveryRoute(t, func(c *cell) {
		c.open(c.stockedServer())
		c.admit(map[string]policy.Rule{"ada": {}})
		giveRoots := mcpconn.Handler{Answer: func(context.Context, *mcpconn.Message) (rawjson.Value, error) {
			return rawjson.Value(`{"roots":[{"uri":"file:///callers"}]}`), nil
		}}
		for _, flags := range [][]string{nil, {"--pass-roots"}} {
			ada := c.connect(c.serve(flags...), "ada", giveRoots)
			ada.expectAllowed("no rule", tool("open"))
			_, _ = ada.request("tools/call", fmt.Sprintf(`{"name":%q}`, c.prefix+"rooted"), giveRoots) // It fails without roots, and the log is the judge.
			if arrived := strings.Contains(c.log(), "file:///callers"); arrived != (flags != nil) {
				c.Errorf("with the flags %q, the caller's roots arrived: %t", flags, arrived)
			}
		}
	})
}
