//go:build soak && linux

package soak

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"mcpq/test/rig"
)

// TestSession has scripts share a session that is starved and paused, while some of them are killed in a call.
func TestSession(t *testing.T) {
	const scripts, rounds = 8, 40
	s := newStress(t)
	start := `mcpq session start s --while-pid "$0" -- peer raw log=` + s.log
	pid, err := s.Output(t.Context(), "sh", "-c", start+" && mcpq session list -q '.[0].pid'", strconv.Itoa(os.Getpid()))
	if err != nil {
		t.Fatal(err, pid)
	}
	s.starve()
	stopPausing := keepPausing(rig.Must(strconv.Atoi(strings.TrimSpace(pid)))(t))
	var killed atomic.Int64
	inParallel(scripts, func(script int) {
		for round := range rounds {
			arguments := payload(fmt.Sprintf("call-%d-%d", script, round), round*2000)
			if round%5 == script%5 {
				s.killCaller(arguments)
				killed.Add(1)
				continue
			}
			out, err := s.Output(t.Context(), "sh", "-c", `sh -c '`+start+`' $$ && mcpq call @s mirror --json --args "$0"`, arguments)
			if err != nil || out != mirrored(arguments)+"}\n" {
				t.Errorf("%.40s gave %v: %.300s", arguments, err, out)
			}
		}
	})
	pauses := stopPausing()
	if !rig.Eventually(func() bool { return strings.Count(s.readLog(), "notifications/cancelled") == int(killed.Load()) }) {
		t.Errorf("%d callers were killed, and %d calls cancelled", killed.Load(), strings.Count(s.readLog(), "notifications/cancelled"))
	}
	if out, err := s.Output(t.Context(), "mcpq", "session", "stop", "s"); err != nil || strings.Count(s.readLog(), "pid ") != 1 {
		t.Errorf("%d servers were started, and stopping gave %v: %s", strings.Count(s.readLog(), "pid "), err, out)
	}
	s.expectNoProcesses()
	t.Logf("%d calls on one server, with %d callers killed and %d pauses", len(s.runs()), killed.Load(), pauses)
}

func (s stress) killCaller(arguments string) {
	caller, err := s.Start("mcpq", "call", "@s", "hang", "--args", arguments)
	if err != nil {
		s.Error(err)
		return
	}
	s.awaitCall(arguments)
	_ = syscall.Kill(caller.PID(), syscall.SIGKILL) // Stop waits for it either way.
	caller.Stop()
}

func (s stress) awaitCall(arguments string) {
	if tag, _, _ := strings.Cut(arguments, ","); !rig.Eventually(func() bool { return strings.Contains(s.readLog(), tag) }) {
		s.Errorf("%s never reached the server", tag)
	}
}
