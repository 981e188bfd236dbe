//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A feed is one form of batch's input, and the flags that go with it.
type feed struct {
	name, header, line string
	flags              []string
}

func (b bench) batches() {
	const header, cells = "size,name\n", "0,Ada\n"
	table("Batches", "input", "1,000 rows", "200,000 rows", "calls/s")
	for _, f := range []feed{
		{"JSON Lines", "", `{"size":0}` + "\n", nil},
		{"CSV", header, cells, []string{"--rows", "-"}},
		{"CSV, with --format csv", header, cells, []string{"--rows", "-", "--format", "csv"}},
		{"CSV, with --format csv and --journal", header, cells, []string{"--rows", "-", "--format", "csv", "--journal", "JOURNAL"}},
		{"the same, with --parallel 64", header, cells, []string{"--rows", "-", "--format", "csv", "--journal", "JOURNAL", "--parallel", "64"}},
	} {
		const few, many = 1000, 200_000
		small, large := b.batch(f, few), b.batch(f, many)
		row(f.name, mib(small.memory), mib(large.memory), fmt.Sprintf("%.0f", many/large.time.Seconds()))
	}
}

func (b bench) batch(f feed, lines int) sample {
	argv := slices.Concat([]string{"mcpq", "batch", "say", "--parallel", "8"}, f.flags, []string{"--", b.Bin("trivial")})
	if i := slices.Index(argv, "JOURNAL"); i >= 0 {
		argv[i] = filepath.Join(b.Dir, fmt.Sprint("journal", lines, len(f.flags)))
	}
	cmd := b.command(argv...)
	stdin, stdout := must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StdoutPipe()))
	began := time.Now()
	defer start(cmd)()
	go func() {
		// A write that fails shows as answers that are missing.
		defer stdin.Close()
		_, _ = io.WriteString(stdin, f.header)
		for range lines / 1000 {
			_, _ = io.WriteString(stdin, strings.Repeat(f.line, 1000))
		}
	}()
	answers := 0
	for stdout.Scan() {
		if strings.Contains(stdout.Text(), "ok") {
			answers++
		}
	}
	if err := cmd.Wait(); err != nil || answers != lines {
		failure{}.Fatal("batch printed ", answers, " answers, and ended with ", err)
	}
	return sample{time: time.Since(began), memory: cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss}
}
