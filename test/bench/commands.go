//go:build linux

package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A sample is the median time of a whole command and of its first output, and its peak memory.
type sample struct {
	time, answer time.Duration
	memory       int64
	err          error
}

func (s sample) timeCell() string {
	if s.err != nil {
		return "failed"
	}
	return ms(s.time)
}

// counter checks what a command prints, without holding it.
type counter struct {
	head  []byte
	size  int
	first time.Time
}

func (c *counter) Write(p []byte) (int, error) {
	if c.size == 0 {
		c.first = time.Now()
	}
	c.head, c.size = append(c.head, p[:min(len(p), 1000-len(c.head))]...), c.size+len(p)
	return len(p), nil
}

// A job is a command, and what it must print for its time to count.
type job struct {
	argv        []string
	stdin, want string
	atLeast     int
}

func (b bench) once(j job) sample {
	var out counter
	cmd := b.command(j.argv...)
	if cmd.Stdout = &out; j.stdin != "" {
		cmd.Stdin = strings.NewReader(j.stdin)
	}
	before := time.Now()
	defer start(cmd)()
	err := cmd.Wait()
	took := time.Since(before)
	if err == nil && (!strings.Contains(string(out.head), j.want) || out.size < j.atLeast) {
		err = fmt.Errorf("%v printed %d bytes: %.200s", j.argv, out.size, out.head)
	}
	return sample{took, out.first.Sub(before), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss, err}
}

// measure runs the jobs in turn, so that the machine's moods fall on all alike.
// After one run to warm up, each gets about three seconds, and at least seven runs.
func (b bench) measure(jobs ...job) []sample {
	samples, times, spent := make([]sample, len(jobs)), make([][]time.Duration, len(jobs)), make([]time.Duration, len(jobs))
	answers := make([][]time.Duration, len(jobs))
	// A command's peak begins at this process's own, so that is brought down first.
	debug.FreeOSMemory()
	must(0, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	for round := range 301 {
		for i, j := range jobs {
			if samples[i].err == nil && (round <= 7 || spent[i] < 3*time.Second) {
				s := b.once(j)
				times[i], answers[i], spent[i] = append(times[i], s.time), append(answers[i], s.answer), spent[i]+s.time
				warm := func(all []time.Duration) time.Duration { return median(slices.Clone(all[min(round, 1):])) }
				samples[i] = sample{warm(times[i]), warm(answers[i]), max(s.memory, samples[i].memory), s.err}
			}
		}
	}
	return samples
}

// ours is measure for one command, which must work.
func (b bench) ours(want string, argv ...string) sample {
	s := b.measure(job{argv: argv, want: want})[0]
	return must(s, s.err)
}

// A client is one tool's way of making a call on stdio and over HTTP.
type client struct{ stdio, http []string }

func (b bench) clients(size int) (clients []client) {
	arg, object, trivial := fmt.Sprint("size=", size), fmt.Sprintf(`{"size":%d}`, size), b.Bin("trivial")
	for _, c := range []client{
		{[]string{"mcpq", "call", "say", arg, "--", trivial}, []string{"mcpq", "call", b.url, "say", arg}},
		{[]string{"mcpq-plain", "call", "say", arg, "--", trivial}, []string{"mcpq-plain", "call", b.url, "say", arg}},
		{[]string{"mcptools", "call", "say", "--params", object, trivial}, []string{"mcptools", "call", "say", "--params", object, b.url}},
		{[]string{"mcptools-plain", "call", "say", "--params", object, trivial}, []string{"mcptools-plain", "call", "say", "--params", object, b.url}},
		{
			[]string{"mcporter", "call", "--stdio", trivial, "--name", "t", "--tool", "say", "--args", object},
			[]string{"mcporter", "call", "--http-url", b.url, "--allow-http", "--name", "t", "--tool", "say", "--args", object},
		},
		{
			[]string{"mcp-inspector", "--cli", trivial, "--method", "tools/call", "--tool-name", "say", "--tool-arg", arg},
			[]string{"mcp-inspector", "--cli", b.url, "--method", "tools/call", "--tool-name", "say", "--tool-arg", arg},
		},
	} {
		if _, found := b.find(c.stdio[0]); found {
			clients = append(clients, c)
		}
	}
	return clients
}

func (b bench) calls() {
	b.buildPlainly()
	table("One whole call", "client", "stdio", "HTTP")
	names := []string{"the server alone, or one request by curl"}
	jobs := []job{{argv: []string{"trivial"}, stdin: callLine(1, 0), want: "ok"}, {argv: []string{"curl", "-s", "-d", callLine(1, 0), b.url}, want: "ok"}}
	for _, c := range b.clients(0) {
		names, jobs = append(names, c.stdio[0]), append(jobs, job{argv: c.stdio, want: "ok"}, job{argv: c.http, want: "ok"})
	}
	jobs = append(jobs, job{argv: []string{"mcpq", "call", "say", "size=0", "--keep", "1m", "--", b.Bin("trivial")}, want: "ok"})
	samples := b.measure(jobs...)
	for i, name := range names {
		row(name, samples[2*i].timeCell(), samples[2*i+1].timeCell())
	}
	row("mcpq --keep", samples[len(jobs)-1].timeCell(), "")
	must(b.command("mcpq", "session", "stop", "--all").Output())
}

func (b bench) large() {
	const size = 32_000_000
	table("A 32 MB result to a pipe", "client", "time", "peak memory")
	row("the server alone", b.measure(job{[]string{"trivial"}, callLine(1, size), "ok", size})[0].timeCell(), "")
	for _, c := range slices.DeleteFunc(b.clients(size), func(c client) bool { return strings.HasSuffix(c.stdio[0], "-plain") }) {
		if s := b.measure(job{argv: c.stdio, want: "ok", atLeast: size * 9 / 10})[0]; s.err != nil {
			row(c.stdio[0], "failed, or cut the output short", "")
		} else {
			row(c.stdio[0], s.timeCell(), mib(s.memory))
		}
	}
}

func (b bench) scripts() {
	table("Scripts", "work", "result")
	must(b.command("mcpq", "session", "start", "s", "--while-pid", fmt.Sprint(syscall.Getpid()), "--", b.Bin("trivial")).Output())
	row("mcpq call @s", b.ours("ok", "mcpq", "call", "@s", "say").timeCell())
	must(b.command("mcpq", "session", "stop", "s").Output())
	if _, found := b.find("mcpc"); found && b.command("mcpc", "connect", b.url, "@s").Run() == nil {
		row("mcpc @s tools-call", b.measure(job{argv: []string{"mcpc", "@s", "tools-call", "say"}, want: "ok"})[0].timeCell())
		must(b.command("mcpc", "close", "@s").Output())
	}
	must(b.command("mcpq", "config", "add", "t", "--", b.Bin("trivial"), "-tools", "100").Output())
	must(b.command("mcpq", "config", "add", "one", "--", b.Bin("trivial")).Output())
	must(b.command("mcpq", "export", "command", "one", "-o", b.Bin("one")).Output())
	both := b.measure(job{argv: []string{"mcpq", "call", "one", "say", "size=0"}, want: "ok"}, job{argv: []string{"one", "say", "--size", "0"}, want: "ok"})
	row("mcpq call, of an entry", both[0].timeCell())
	row("the same through a launcher", both[1].timeCell())
	row("Tab, 100 tools, from the cache", b.ours("say", "mcpq", "__complete", "fish", "=s", "call", "t").timeCell())
}
