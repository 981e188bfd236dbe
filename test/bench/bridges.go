//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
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

func callLine(id, size int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"say","arguments":{"size":%d}}}`+"\n", id, size)
}

// A caller sends a message and returns the start of the answer, if one is due.
type caller func(message string) []byte

func overHTTP(url string) caller {
	client, session := &http.Client{Transport: &http.Transport{}, Timeout: rig.Patience}, ""
	return func(message string) []byte {
		request := must(http.NewRequest(http.MethodPost, url, strings.NewReader(message)))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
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

func (call caller) greet() caller {
	call(initialize)
	call(initialized)
	return call
}

func (call caller) timed(id, size int) time.Duration {
	before := time.Now()
	if answer := call(callLine(id, size)); !bytes.Contains(answer, []byte(`"ok`)) {
		failure{}.Fatal("the answer was ", string(answer))
	}
	return time.Since(before)
}

type bridge struct {
	name  string
	call  caller
	pid   int
	times []time.Duration
}

// compare times 3,000 calls through each bridge, in turns of 250, after two turns to warm up.
func compare(bridges []*bridge) {
	const turns, calls = 14, 250
	for turn := range turns {
		for _, b := range bridges {
			for i := range calls {
				b.times = append(b.times, b.call.timed(1+turn*calls+i, 0))
			}
		}
	}
	table("A call through a bridge", "bridge", "median call", "times direct", "peak memory")
	direct := median(bridges[0].times[2*calls:])
	row(bridges[0].name, ms(direct), "1", "")
	for _, b := range bridges[1:] {
		took := median(b.times[2*calls:])
		row(b.name, ms(took), fmt.Sprintf("%.2f", float64(took)/float64(direct)), mib(peak(b.pid)))
	}
}

func (b bench) bridges() {
	all := []*bridge{{name: "direct HTTP", call: overHTTP(b.url).greet()}}
	for _, argv := range [][]string{
		{"mcpq", "serve-stdio", b.url},
		{"supergateway", "--streamableHttp", b.url, "--logLevel", "none"},
		{"mcp-remote", b.url, "--silent"},
	} {
		cmd := b.command(argv...)
		call := overStdio(must(cmd.StdinPipe()), must(cmd.StdoutPipe()))
		defer start(cmd)()
		all = append(all, &bridge{name: argv[0] + ", stdio to HTTP", call: call.greet(), pid: cmd.Process.Pid})
	}
	for _, argv := range [][]string{
		{"mcpq", "proxy", "--listen", "{port}", "--", b.Bin("trivial")},
		{"supergateway", "--stdio", b.Bin("trivial"), "--outputTransport", "streamableHttp", "--stateful", "--port", "{port}", "--logLevel", "none"},
		{"mcp-proxy", "--host", "127.0.0.1", "--port", "{port}", "--", b.Bin("trivial")},
	} {
		url, pid, stop := b.listen(argv...)
		defer stop()
		all = append(all, &bridge{name: argv[0] + ", HTTP to stdio", call: overHTTP(url).greet(), pid: pid})
	}
	compare(all)
}

func (b bench) listen(argv ...string) (url string, pid int, stop func()) {
	port := must(rig.FreePort())
	cmd := b.command(strings.Split(strings.ReplaceAll(strings.Join(argv, "\x00"), "{port}", port), "\x00")...)
	stop = start(cmd)
	rig.Eventually(func() bool { return rig.IsListening("127.0.0.1:" + port) })
	return "http://127.0.0.1:" + port + "/mcp", cmd.Process.Pid, stop
}

// crowd times clients that call through one proxy at once.
func (b bench) crowd(clients, calls, size int) sample {
	url, pid, stop := b.listen("mcpq", "proxy", "--shared", "--max-sessions", "256", "--listen", "{port}", "--", b.Bin("trivial"))
	defer stop()
	callers := make([]caller, clients)
	for i := range callers {
		callers[i] = overHTTP(url).greet()
	}
	began := time.Now()
	var all sync.WaitGroup
	for _, call := range callers {
		all.Go(func() {
			for id := range calls {
				call.timed(id+1, size)
			}
		})
	}
	all.Wait()
	return sample{time: time.Since(began), memory: peak(pid)}
}
