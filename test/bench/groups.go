//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"mcpq/test/rig"
)

const listLine = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}` + "\n"

type entry struct {
	Command string            `json:"command"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
}

type configFile struct {
	Servers map[string]entry `json:"mcpServers"`
}

func (b bench) write(name string, config configFile) string {
	path := filepath.Join(b.Dir, name)
	must(0, os.WriteFile(path, must(json.Marshal(config)), 0o600))
	return path
}

func (b bench) groups() {
	b.groupCalls()
	b.largeGroups()
}

func (b bench) groupCalls() {
	trivial := entry{Command: b.Bin("trivial")}
	config := b.write("two.json", configFile{map[string]entry{"a": trivial, "b": trivial}})
	var all []*bridge
	for _, way := range []struct {
		name, prefix, route string
		over                func(string) caller
		argv                []string
	}{
		{"proxy, the server alone", "", "/mcp", overHTTP, []string{"mcpq", "proxy", "a", "--listen"}},
		{"proxy, a group of two", "a__", "/mcp", overHTTP, []string{"mcpq", "proxy", "group:all", "--listen"}},
		{"the same over HTTP+SSE", "a__", "/sse", overSSE, []string{"mcpq", "proxy", "group:all", "--listen"}},
		{"mcp-hub, over HTTP+SSE", "a__", "/mcp", overSSE, []string{"mcp-hub", "--port"}},
	} {
		url, pid, stop := b.listen(append(way.argv, "{port}", "--config", config)...)
		defer stop()
		if way.argv[0] == "mcp-hub" { // It listens before it has started its servers.
			rig.Eventually(func() bool { return isReady(strings.TrimSuffix(url, "/mcp") + "/api/health") })
		}
		call := way.over(strings.TrimSuffix(url, "/mcp") + way.route).greet()
		rig.Eventually(func() bool { return bytes.Contains(call(listLine), []byte(`"`+way.prefix+`say"`)) })
		all = append(all, &bridge{name: way.name, prefix: way.prefix, call: call, pid: pid})
	}
	compare("A call through a group", "times the first", all)
}

func isReady(health string) bool {
	response := must(http.Get(health)) //nolint:bodyclose // It is closed on the next line.
	defer response.Body.Close()
	return bytes.Contains(must(io.ReadAll(response.Body)), []byte(`"state":"ready"`))
}

// members returns so many copies of a large group's entries, of which no two share a stored list.
func (b bench) members(copies int) configFile {
	usual, all := configFile{map[string]entry{}}, configFile{map[string]entry{}}
	if b.servers != "" {
		must(0, json.Unmarshal(must(os.ReadFile(b.servers)), &usual))
	}
	for i := 0; b.servers == "" && i < 70; i++ {
		usual.Servers[fmt.Sprint("s", i)] = entry{Command: b.Bin("trivial"), Args: []string{"-tools", "8"}}
	}
	for i := range copies {
		for name, e := range usual.Servers {
			env := map[string]string{"COPY": fmt.Sprint(name, i)}
			maps.Copy(env, e.Env)
			all.Servers[name+strings.Repeat("x", i)] = entry{e.Command, e.Args, env}
		}
	}
	return all
}

func (b bench) largeGroups() {
	var columns [][]string
	for _, copies := range []int{1, 10} {
		members := b.members(copies)
		config := b.write("large.json", members)
		tools := must(b.command("mcpq", "list", "group:all", "--config", config, "--connect-timeout", "2m", "-q", "length").Output())
		whole, few := b.listThroughBridge(config), b.listThroughBridge(config, "--on-demand")
		search := b.ours("\t", "mcpq", "search", "list", "the", "size", "of", "a", "file", "--config", config)
		grep := b.ours("\t", "mcpq", "list", "--all", "--grep", "size", "--config", config)
		columns = append(columns, []string{
			fmt.Sprintf("%d members, %s tools", len(members.Servers), bytes.TrimSpace(tools)),
			whole, few, search.timeCell() + ", " + mib(search.memory), grep.timeCell(),
		})
	}
	table("A large group", "work", columns[0][0], columns[1][0])
	for i, work := range []string{"a bridge starts and lists", "the same, --on-demand", "search", "list --all --grep"} {
		row(work, columns[0][i+1], columns[1][i+1])
	}
}

// listThroughBridge times serve-stdio from its start to the end of its list, for which it must start no member.
func (b bench) listThroughBridge(config string, flags ...string) string {
	// Lists are cached for each set of capabilities, so the host declares those of the command that filled the cache.
	greeting := strings.Replace(initialize, `"capabilities":{}`, `"capabilities":{"elicitation":{"form":{},"url":{}}}`, 1)
	var times []time.Duration
	var list []byte
	var memory int64
	for range 21 {
		cmd := b.command(append([]string{"mcpq", "serve-stdio", "group:all", "--config", config}, flags...)...)
		call := overStdio(must(cmd.StdinPipe()), must(cmd.StdoutPipe()))
		began := time.Now()
		stop := start(cmd)
		call(greeting)
		call(initialized)
		list = call(listLine)
		times, memory = append(times, time.Since(began)), max(memory, peak(cmd.Process.Pid))
		started := childrenOf(cmd.Process.Pid)
		if stop(); started > 0 || !bytes.Contains(list, []byte("inputSchema")) {
			failure{}.Fatal(fmt.Sprintf("%d members were started, and the list was %.200s", started, list))
		}
	}
	return fmt.Sprintf("%s, %s, %.1f kB", ms(median(times)), mib(memory), float64(len(list))/1000)
}

func childrenOf(pid int) (count int) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))) {
		children, _ := os.ReadFile(path) // A thread that has ended has none.
		count += len(bytes.Fields(children))
	}
	return count
}
