//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func grow(work string, usual int, measure func(n int) sample) {
	small, large := measure(usual), measure(10*usual)
	row(work, ms(small.time)+", "+mib(small.memory), ms(large.time)+", "+mib(large.memory),
		fmt.Sprintf("time %.1f, memory %.1f", float64(large.time)/float64(small.time), float64(large.memory)/float64(small.memory)))
}

func (b bench) scale() {
	table("Ten times the size", "work", "usual", "ten times", "ratio")
	grow("call, among 500 and 5,000 tools", 500, func(n int) sample {
		return b.ours("ok", "mcpq", "call", "say", "--", b.Bin("trivial"), "-tools", fmt.Sprint(n))
	})
	grow("Tab, among 500 and 5,000 tools", 500, func(n int) sample {
		must(b.command("mcpq", "config", "add", fmt.Sprint("t", n), "--", b.Bin("trivial"), "-tools", fmt.Sprint(n)).Output())
		return b.ours("say", "mcpq", "__complete", "fish", "=s", "call", fmt.Sprint("t", n))
	})
	grow("call, 6 and 60 MB", 6_000_000, func(n int) sample {
		return b.ours("ok", "mcpq", "call", "say", fmt.Sprint("size=", n), "--", b.Bin("trivial"))
	})
	grow("a call through proxy, 6 and 60 MB", 6_000_000, func(n int) sample {
		s, _ := b.crowd(1, 1, n)
		return s
	})
	grow("proxy --shared, 20 and 200 clients of 200 calls", 20, func(n int) sample {
		s, _ := b.crowd(n, 200, 0)
		return s
	})
	b.scaleOfChecks()
	b.scaleOfExtensions()
}

func (b bench) scaleOfChecks() {
	onTools := func(words ...string) func(int) sample {
		return func(n int) sample {
			server := []string{"--", b.Bin("trivial"), "-tools", fmt.Sprint(n)}
			must(b.command(slices.Concat([]string{"mcpq", "snapshot", "-o", "before.json"}, server)...).Output())
			return b.ours("", slices.Concat([]string{"mcpq"}, words, server)...)
		}
	}
	grow("check, 500 and 5,000 tools", 500, onTools("check"))
	grow("snapshot, the same", 500, onTools("snapshot"))
	grow("diff, the same", 500, onTools("diff", "before.json"))
	grow("call --pin, the same", 500, onTools("call", "say", "--pin", "before.json"))
	grow("a batch from a recording, 2,000 and 20,000 calls", 2000, func(n int) sample {
		recording, calls := fmt.Sprint("calls", n, ".jsonl"), numbered(`{"size":0,"n":%d}`+"\n", n)
		must(0, b.once(job{argv: []string{"mcpq", "batch", "say", "--no-check", "--record", recording, "--", b.Bin("trivial")}, stdin: calls}).err)
		s := b.measure(job{argv: []string{"mcpq", "batch", "replay:" + recording, "say", "--no-check"}, stdin: calls, want: "ok"})[0]
		return must(s, s.err)
	})
}

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func (b bench) writeText(name, text string) {
	path := filepath.Join(b.Dir, name)
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	must(0, os.WriteFile(path, []byte(text), 0o600))
}

func (b bench) scaleOfExtensions() {
	grow("skill -o, 50 and 500 files of 30 kB", 50, func(n int) sample {
		b.writeText("skills.json", `{"skills":["large"]}`)
		b.writeText("large/SKILL.md", "---\nname: large\ndescription: Has many files\n---\n")
		for i := range n {
			b.writeText(fmt.Sprint("large/", i), strings.Repeat("x", 30_000))
		}
		return b.ours("large", "sh", "-c", "exec mcpq skill script:skills.json large -o $(mktemp -d -p .)/")
	})
	grow("watch --event with a cursor file, 2,000 and 20,000 events", 2000, func(n int) sample {
		b.writeText("feed", numbered("line %d\n", n))
		b.writeText("start", `{"version":1,"event":"line.added","arguments":{},"cursor":"0"}`)
		return b.ours("line 0", "sh", "-c",
			fmt.Sprint("cp start cursor; exec mcpq watch --event line.added --cursor-file cursor --count ", n, " -- peer raw modern events=feed delivery=push"))
	})
}
