//go:build soak && linux

// Package soak puts mcpq under load while it is paused and starved, and while
// its servers, callers and hosts are killed. Every result's bytes are checked.
package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/test/rig"
)

// A stress is a rig on a busy machine.
type stress struct {
	*testing.T
	*rig.Rig
	log string
}

func newStress(t *testing.T) stress {
	t.Helper()
	r := rig.Must(rig.New(map[string]string{"mcpq": ".", "peer": "./test/peer/cmd"}))(t)
	t.Cleanup(r.Close)
	return stress{t, r, filepath.Join(r.Dir, "peer.log")}
}

// starve keeps every processor busy until the test ends.
func (s stress) starve() {
	for range runtime.NumCPU() {
		rig.Must(s.Start("timeout", "600", "sh", "-c", "while :; do :; done"))(s)
	}
}

// pause stops a process for longer than any grace that mcpq gives.
func pause(pid int, random *rand.Rand) {
	_ = syscall.Kill(pid, syscall.SIGSTOP) // A process that has ended needs no pause.
	time.Sleep(time.Duration(250+random.IntN(1000)) * time.Millisecond)
	_ = syscall.Kill(pid, syscall.SIGCONT)
}

// keepPausing pauses a process again and again, until the function that it returns is called.
func keepPausing(pid int) (stop func() (pauses int)) {
	ctx, cancel := context.WithCancel(context.Background())
	var pauses int
	var pausing sync.WaitGroup
	pausing.Go(func() {
		random := rand.New(rand.NewPCG(3, 4))
		for ; wait.For(ctx, time.Duration(200+random.IntN(1000))*time.Millisecond) == nil; pauses++ {
			pause(pid, random)
		}
	})
	return func() int {
		cancel()
		pausing.Wait()
		return pauses
	}
}

// payload returns arguments that any decoding and encoding would alter.
func payload(tag string, size int) string {
	return fmt.Sprintf(`{"tag":%q,"z":1.10,"a":9007199254740993,"s":"\u00e9é<\/%s"}`, tag, strings.Repeat("x", size))
}

// mirrored returns the members with which the peer's result for those arguments begins.
func mirrored(arguments string) string { return `{"content":[],"structuredContent":` + arguments }

func (s stress) write(name, text string) {
	if err := os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
}

func (s stress) readLog() string {
	text, _ := os.ReadFile(s.log) // Nothing may have been logged yet.
	return string(text)
}

// runs counts the calls that reached a server by their tags, and fails the test if any did so twice.
func (s stress) runs() map[string]int {
	runs := map[string]int{}
	for _, tag := range regexp.MustCompile(`call-\d+-\d+`).FindAllString(s.readLog(), -1) {
		if runs[tag]++; runs[tag] == 2 {
			s.Errorf("%s ran twice", tag)
		}
	}
	return runs
}

func (s stress) expectNoProcesses() {
	if problem := rig.Survivors(s.readLog()); problem != "" {
		s.Error(problem)
	}
}

func inParallel(count int, work func(number int)) {
	var all sync.WaitGroup
	for number := range count {
		all.Go(func() { work(number) })
	}
	all.Wait()
}

// scaled returns the size of a long run, or a third of it under -short.
func scaled(size int) int {
	if testing.Short() {
		return size / 3
	}
	return size
}
