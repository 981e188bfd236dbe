//go:build unix

package acceptance

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"mcpq/test/rig"
)

const initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`

// A stdioHost runs serve-stdio on socket pairs, as Node does.
type stdioHost struct {
	sandbox
	cmd     *exec.Cmd
	in, out *os.File
	lines   <-chan string
}

func socketPair(t *testing.T) (ours, theirs *os.File) {
	t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends := rig.Must(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0))(t)
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	if err := syscall.SetNonblock(ends[0], true); err != nil { // so that closing it ends a read
		t.Fatal(err)
	}
	return os.NewFile(uintptr(ends[0]), "ours"), os.NewFile(uintptr(ends[1]), "theirs")
}

func (s sandbox) stdioHost(args ...string) stdioHost {
	s.Helper()
	in, stdin := socketPair(s.T)
	out, stdout := socketPair(s.T)
	defer stdin.Close()
	defer stdout.Close()
	cmd := s.command(append([]string{"mcpq", "serve-stdio"}, args...)...)
	stderr := rig.Must(os.OpenFile(s.path("bridge.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))(s)
	defer stderr.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	lines := make(chan string, 10000)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(out); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	h := stdioHost{s, cmd, in, out, lines}
	s.Cleanup(func() { h.die() })
	return h
}

func (h stdioHost) say(lines ...string) {
	h.Helper()
	rig.Must(h.in.WriteString(strings.Join(lines, "\n") + "\n"))(h)
}

// await skips to the first line that has the text.
func (h stdioHost) await(text string) string {
	h.Helper()
	for {
		if line := receive(h.sandbox, h.lines); strings.Contains(line, text) {
			return line
		} else if line == "" {
			h.Fatalf("the output ended without %s", text)
		}
	}
}

// awaitWarning waits for the bridge to log a text, and then empties the log.
func (h stdioHost) awaitWarning(text string) {
	h.Helper()
	if !rig.Eventually(func() bool { return strings.Contains(string(rig.Must(os.ReadFile(h.path("bridge.log")))(h)), text) }) {
		h.Fatalf("the bridge never logged %q", text)
	}
	h.write("bridge.log", "")
}

// die does what the host's death would, and waits for the bridge to end.
func (h stdioHost) die() {
	h.Helper()
	h.in.Close()
	h.out.Close()
	ended := make(chan error, 1)
	go func() { ended <- h.cmd.Wait() }()
	defer func() { _ = h.cmd.Process.Kill() }() // if it has not ended
	_ = receive(h.sandbox, ended)               // Its exit code depends on what it was doing.
}

func cancellation(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
}

func TestTheBridgeEndsWithItsHost(t *testing.T) {
	s := newSandbox(t)
	h := s.stdioHost(s.server("raw")...)
	h.say(initialize, initialized, toolCall(1, "hang", ""))
	s.awaitLog(`"hang"`, 1)
	h.die()
	s.expectNoProcesses()
}

func TestCancellationsAreReadPastTheLimitOnCalls(t *testing.T) {
	const limit, more = 1024, 100
	s := newSandbox(t)
	h := s.stdioHost(s.server("raw")...)
	h.say(initialize, initialized)
	for id := 1; id <= limit; id++ {
		h.say(toolCall(id, "hang", ""))
	}
	s.awaitLog(`"hang"`, limit)
	h.say(ping)
	h.await(`"id":"ping"`)

	for id := limit + 1; id <= limit+more; id++ {
		h.say(toolCall(id, "count", ""))
	}
	for id := limit + 1; id < limit+more; id++ {
		h.say(cancellation(id))
	}
	h.say(cancellation(1))
	s.expect(h.await(fmt.Sprintf(`"id":%d`, limit+more)), `"text":"1"`) // Those that were cancelled while they waited never ran.
	s.expect(fmt.Sprint(strings.Count(s.log(), "notifications/cancelled")), "^1$")
}

func TestALongPipeLosesNothing(t *testing.T) {
	s := newSandbox(t)
	const calls = 3000
	lines := []string{initialize, initialized}
	for id := 1; id <= calls; id++ { // Together they are more than is read ahead.
		lines = append(lines, toolCall(id, "count", `,"pad":"`+strings.Repeat("x", 10000)+`"`))
	}
	cmd := s.command("mcpq", "serve-stdio", "--", "peer", "raw")
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n"))
	out := string(rig.Must(cmd.Output())(s))
	s.expect(fmt.Sprint(strings.Count(out, `"content"`), strings.Count(out, `"error"`)), "^3000 0$")
	s.expect(out, `"text":"3000".*"id":3000\}`)
}

const discover = `{"jsonrpc":"2.0","id":"probe","method":"server/discover","params":{"_meta":` +
	`{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`

// exclusive returns the words for a server that fails while another is running,
// and that starts to read only once the file "go" is there.
func (s sandbox) exclusive(quirks string) []string {
	s.write("exclusive.sh", `mkdir lock || { echo refused >>peer.log; exit 1; }
		trap 'rmdir lock' EXIT; trap exit TERM
		echo started >>peer.log
		until [ -e go ]; do sleep 0.01; done
		peer `+quirks+` log=peer.log`)
	return []string{"--", "sh", "exclusive.sh"}
}

func (s sandbox) expectStarts(want int) {
	s.Helper()
	s.expect(fmt.Sprint(strings.Count(s.log(), "started\n"), strings.Count(s.log(), "refused\n")), fmt.Sprintf("^%d 0$", want))
}

func TestAHostThatGivesUpOnDiscoverGetsTheSameServer(t *testing.T) {
	s := newSandbox(t)
	h := s.stdioHost(append([]string{"--trace", "peer.log"}, s.exclusive("raw")...)...)
	h.say(discover)
	s.awaitLog("started", 1)
	h.say(initialize)
	s.awaitLog(`"direction":"sent","message":`+initialize, 1)
	s.write("go", "")
	s.expect(h.await(`"id":0`), `"z":1.10`)
	h.say(initialized, toolCall(1, "ask", `,"arguments":{"with":"Name?"}`))
	h.await(`"id":"ask-1"`)
	s.expectStarts(1)
}

func TestAHostOfBothErasNeverHasTwoServers(t *testing.T) {
	t.Parallel()
	plain := strings.Replace(initialize, `"elicitation":{}`, "", 1)
	for name, c := range map[string]struct {
		server, first, second string
		starts                int
	}{
		"a legacy server is told of new capabilities": {"raw", discover, initialize, 2},
		"and also if there are none":                  {"raw", discover, plain, 2},
		"a modern server is kept":                     {"raw modern", discover, initialize, 1},
		"modern requests join a legacy session":       {"raw", initialize, discover, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			s.write("go", "")
			h := s.stdioHost(s.exclusive(c.server)...)
			for _, request := range []string{c.first, c.second, toolCall(1, "count", "")} {
				h.say(request)
				s.expect(h.await(`"id":`), `"result"`)
			}
			s.expectStarts(c.starts)
		})
	}
}

func TestAServerFinishesItsModernCallsBeforeItMakesWay(t *testing.T) {
	s := newSandbox(t)
	s.write("late.sh", `peer raw log=peer.log | while read -r line; do
		case $line in *'"content"'*) until [ -e go ]; do sleep 0.01; done ;; esac
		printf '%s\n' "$line"
	done`)
	h := s.stdioHost("--", "sh", "late.sh")
	call, _ := modernCall(7, "count", "host", "")
	h.say(call)
	s.awaitLog(`"count"`, 1)
	h.say(initialize)
	s.write("go", "")
	s.expect(h.await(`"id":7`), `"text":"1"`)
}

func TestAServerThatIgnoresDiscoverIsGreetedWithinTheConnectTimeout(t *testing.T) {
	s := newSandbox(t)
	s.write("deaf.sh", "read -r probe; exec peer raw")
	h := s.stdioHost("--connect-timeout", "4900ms", "--", "sh", "deaf.sh")
	h.say(discover)
	s.expect(h.await(`"id":"probe"`), `"result"`)
}
