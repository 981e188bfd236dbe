//go:build soak && linux

package soak

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"mcpq/internal/system/child"
	"mcpq/test/rig"
)

// TestHosts has stdio hosts die in a call, or kill their bridge, on a busy machine.
func TestHosts(t *testing.T) {
	const hosts, lives, calls = 4, 12, 50
	s := newStress(t)
	s.starve()
	inParallel(hosts, func(host int) {
		random := rand.New(rand.NewPCG(5, uint64(host)))
		for life := range lives {
			if err := s.runHost(host*lives+life, calls, random); err != nil {
				t.Error(err)
			}
		}
	})
	s.expectNoProcesses()
	t.Logf("%d calls by %d hosts that died, and no process is left", len(s.runs()), hosts*lives)
}

// runHost speaks to its bridge on a socket, as Node does.
func (s stress) runHost(number, calls int, random *rand.Rand) error {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "host"), os.NewFile(uintptr(ends[1]), "bridge")
	defer ours.Close()
	// The server has a helper in its own process group, as one that npx starts may.
	bridge := exec.Command(s.Bin("mcpq"), "serve-stdio", "--", "sh", "-c", `sleep 600 & echo pid $! >>"$1"; exec "$0" raw log="$1"`, s.Bin("peer"), s.log)
	bridge.Env, bridge.Stdin, bridge.Stdout = append(os.Environ(), s.Env...), theirs, theirs
	err = bridge.Start()
	if theirs.Close(); err != nil {
		return err
	}
	defer func() { _, _ = bridge.Process.Kill(), bridge.Wait() }() // How it ends is checked below.
	if err := s.makeCalls(ours, number, calls, func() { pause(bridge.Process.Pid, random) }); err != nil {
		return err
	}
	if ours.Close(); number%3 == 0 {
		return bridge.Process.Kill()
	}
	if !rig.Eventually(func() bool { return !child.Alive(bridge.Process.Pid) }) {
		return fmt.Errorf("the bridge of host %d outlives it", number)
	}
	return nil
}

// makeCalls ends with one that hangs. A write that fails shows as an answer that does not come.
func (s stress) makeCalls(bridge *os.File, host, calls int, pause func()) error {
	answers := bufio.NewReader(bridge)
	_, _ = fmt.Fprintln(bridge, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`)
	if _, err := answers.ReadString('\n'); err != nil {
		return err
	}
	const request = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}` + "\n"
	for id := 1; id < calls; id++ {
		arguments := payload(fmt.Sprintf("call-%d-%d", host, id), id*id*40)
		if _, _ = fmt.Fprintf(bridge, request, id, "mirror", arguments); id == calls/2 {
			pause()
		}
		if got, err := answers.ReadString('\n'); got != fmt.Sprintf(`{"result":%s},"jsonrpc":"2.0","id":%d}`+"\n", mirrored(arguments), id) {
			return fmt.Errorf("%.40s gave %.300s: %w", arguments, got, err)
		}
	}
	arguments := payload(fmt.Sprintf("call-%d-%d", host, calls), 0)
	_, _ = fmt.Fprintf(bridge, request, calls, "hang", arguments)
	s.awaitCall(arguments)
	return nil
}
