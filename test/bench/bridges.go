//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpq/test/rig"
)

const (
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},` +
		`"clientInfo":{"name":"bench","version":"1"}}}` + "\n"
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n"
)

func callLine(id, size int) string { return toolLine("say", id, size) }

func toolLine(tool string, id, size int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"size":%d}}}`+"\n", id, tool, size)
}

// A caller sends a message and returns the start of the answer, if one is due.
type caller func(message string) []byte

func overHTTP(url string) caller { return bearing("", url) }

// bearing is overHTTP with a token, if one is given.
func bearing(token, url string) caller {
	client, session := &http.Client{Transport: &http.Transport{}, Timeout: rig.Timeout}, ""
	return func(message string) []byte {
		request := must(http.NewRequest(http.MethodPost, url, strings.NewReader(message)))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		if session != "" {
			request.Header.Set("Mcp-Session-Id", session)
		}
		response := must(client.Do(request)) //nolint:bodyclose // on the next line
		defer response.Body.Close()
		session = cmp.Or(session, response.Header.Get("Mcp-Session-Id"))
		head := must(io.ReadAll(io.LimitReader(response.Body, 500)))
		must(io.Copy(io.Discard, response.Body))
		return head
	}
}

func overStdio(in io.Writer, out io.Reader) caller {
	lines := bufio.NewReader(out)
	return func(message string) []byte {
		if must(io.WriteString(in, message)); message == initialized {
			return nil
		}
		return must(lines.ReadBytes('\n'))
	}
}

// overSSE speaks the transport of 2024-11-05, until the server ends.
func overSSE(address string) caller {
	stream := bufio.NewReader(must(http.Get(address)).Body) //nolint:bodyclose // It ends with the server.
	nextData := func() []byte {
		for {
			if data, found := bytes.CutPrefix(must(stream.ReadBytes('\n')), []byte("data: ")); found {
				return bytes.TrimSpace(data)
			}
		}
	}
	post := overHTTP(must(must(url.Parse(address)).Parse(string(nextData()))).String())
	return func(message string) []byte {
		if post(message); message == initialized {
			return nil
		}
		for {
			if data := nextData(); bytes.Contains(data, []byte(`"id"`)) {
				return data
			}
		}
	}
}

func (call caller) greet() caller {
	call(initialize)
	call(initialized)
	return call
}

func (call caller) timed(line string) time.Duration {
	before := time.Now()
	if answer := call(line); !bytes.Contains(answer, []byte(`"ok`)) {
		failure{}.Fatal("the answer was ", string(answer))
	}
	return time.Since(before)
}

type bridge struct {
	name string
	// prefix goes before the tool's name.
	prefix string
	call   caller
	pid    int
}

// takeTurns returns the median of 3,000 calls through each bridge, made in turns of 250 after two turns to warm up.
func takeTurns(bridges []*bridge) (medians []time.Duration) {
	const turns, calls = 14, 250
	times := make([][]time.Duration, len(bridges))
	for turn := range turns {
		for n, b := range bridges {
			for i := range calls {
				times[n] = append(times[n], b.call.timed(toolLine(b.prefix+"say", 1+turn*calls+i, 0)))
			}
		}
	}
	for _, all := range times {
		medians = append(medians, median(all[2*calls:]))
	}
	return medians
}

// compare prints a table in which the first bridge is the yardstick.
func compare(title, ratio string, bridges []*bridge) {
	took := takeTurns(bridges)
	table(title, "bridge", "median call", ratio, "peak memory")
	for i, b := range bridges {
		memory := ""
		if b.pid != 0 {
			memory = mib(peak(b.pid))
		}
		row(b.name, ms(took[i]), fmt.Sprintf("%.2f", float64(took[i])/float64(took[0])), memory)
	}
}

func (b bench) bridges() {
	var all []*bridge
	for _, argv := range [][]string{
		{"relay", b.url},
		{"mcpq", "serve-stdio", b.url},
		{"supergateway", "--streamableHttp", b.url, "--logLevel", "none"},
		{"mcp-remote", b.url, "--silent"},
	} {
		cmd := b.command(argv...)
		call := overStdio(must(cmd.StdinPipe()), must(cmd.StdoutPipe()))
		defer start(cmd)()
		all = append(all, &bridge{name: argv[0], call: call.greet(), pid: cmd.Process.Pid})
	}
	compare("A call from stdio to HTTP", "times the bare relay", append(all, &bridge{name: "no bridge", call: overHTTP(b.url).greet()}))
	all = nil
	for _, argv := range [][]string{
		{"relay", "127.0.0.1:{port}", b.Bin("trivial")},
		{"mcpq", "proxy", "--listen", "{port}", "--", b.Bin("trivial")},
		{"supergateway", "--stdio", b.Bin("trivial"), "--outputTransport", "streamableHttp", "--stateful", "--port", "{port}", "--logLevel", "none"},
		{"mcp-proxy", "--host", "127.0.0.1", "--port", "{port}", "--", b.Bin("trivial")},
	} {
		url, pid, stop := b.listen(argv...)
		defer stop()
		all = append(all, &bridge{name: argv[0], call: overHTTP(url).greet(), pid: pid})
	}
	if path, err := exec.LookPath("tbxark-mcp-proxy"); err == nil { // Its own name is that of the npm peer above.
		address := "127.0.0.1:" + must(rig.FreePort())
		const config = `{"mcpProxy": {"baseURL": "http://%[1]s", "addr": %[1]q, "name": "bench", "version": "1", "type": "streamable-http"}, "mcpServers": {"t": {"command": %[2]q}}}`
		must(0, os.WriteFile(filepath.Join(b.Dir, "tbxark.json"), fmt.Appendf(nil, config, address, b.Bin("trivial")), 0o600))
		cmd := b.command(path, "-config", "tbxark.json")
		defer start(cmd)()
		rig.Eventually(func() bool { return rig.IsListening(address) })
		call := overHTTP("http://" + address + "/t/mcp")
		rig.Eventually(func() bool { return bytes.Contains(call(initialize), []byte("result")) }) // It listens before it has started its server.
		all = append(all, &bridge{name: "tbxark/mcp-proxy", call: call.greet(), pid: cmd.Process.Pid})
	}
	compare("A call from HTTP to stdio", "times the bare relay", all)
}

// parallel is a row for many callers of one proxy.
func (b bench) parallel() {
	const clients, calls = 64, 1000
	s, latencies := b.crowd(clients, calls, 0)
	slices.Sort(latencies)
	table("Callers in parallel", "work", "calls/s", "median", "p99", "peak memory")
	row("64 callers through proxy --shared", fmt.Sprintf("%.0f", clients*calls/s.time.Seconds()), ms(median(latencies)), ms(latencies[len(latencies)*99/100]), mib(s.memory))
}

func (b bench) listen(argv ...string) (url string, pid int, stop func()) {
	port := must(rig.FreePort())
	cmd := b.command(strings.Split(strings.ReplaceAll(strings.Join(argv, "\x00"), "{port}", port), "\x00")...)
	stop = start(cmd)
	rig.Eventually(func() bool { return rig.IsListening("127.0.0.1:" + port) })
	return "http://127.0.0.1:" + port + "/mcp", cmd.Process.Pid, stop
}

// crowd times clients that call through one proxy at once.
func (b bench) crowd(clients, calls, size int) (sample, []time.Duration) {
	url, pid, stop := b.listen("mcpq", "proxy", "--shared", "--max-sessions", "256", "--listen", "{port}", "--", b.Bin("trivial"))
	defer stop()
	callers := make([]caller, clients)
	for i := range callers {
		callers[i] = overHTTP(url).greet()
	}
	began := time.Now()
	var all sync.WaitGroup
	latencies := make([]time.Duration, clients*calls)
	for n, call := range callers {
		all.Go(func() {
			for id := range calls {
				latencies[n*calls+id] = call.timed(callLine(id+1, size))
			}
		})
	}
	all.Wait()
	return sample{time: time.Since(began), memory: peak(pid)}, latencies
}
