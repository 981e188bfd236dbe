//go:build unix

package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"mcpq/test/rig"
)

// A feed is a file of events, and a watch that appends what it hears of them to another.
type feed struct {
	sandbox
	lines []string
}

func (f *feed) grow() {
	file := rig.Must(os.OpenFile(f.path("feed"), os.O_APPEND|os.O_WRONLY|os.O_CREATE, 0o600))(f)
	defer file.Close()
	for range 3 {
		f.lines = append(f.lines, fmt.Sprint("line", len(f.lines)))
		rig.Must(file.WriteString(f.lines[len(f.lines)-1] + "\n"))(f)
	}
}

func (f *feed) read(name string) string {
	text, _ := os.ReadFile(f.path(name))
	return string(text)
}

func (f *feed) start(script string, words ...string) *exec.Cmd {
	cmd := f.command(append([]string{"sh", "-c", script, "sh"}, words...)...)
	if err := cmd.Start(); err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { kill(cmd) })
	return cmd
}

func kill(cmd *exec.Cmd) {
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}

func (f *feed) awaitCursor() {
	f.Helper()
	if !rig.Eventually(func() bool { return strings.Contains(f.read("cursor"), fmt.Sprintf(`"cursor":"%d"`, len(f.lines))) }) {
		f.Fatalf("the cursor never got to %d: %s\n%s", len(f.lines), f.read("cursor"), f.read("log"))
	}
}

func (f *feed) killServer() {
	pids := regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(f.log(), -1)
	_ = syscall.Kill(rig.Must(strconv.Atoi(pids[len(pids)-1][1]))(f), syscall.SIGKILL)
}

func TestWatchingLosesNoEventWhateverIsKilled(t *testing.T) {
	t.Parallel()
	for _, delivery := range []string{"push", "poll"} {
		for _, route := range []string{"direct", "serve-stdio", "proxy"} {
			t.Run(delivery+"/"+route, func(t *testing.T) {
				f := &feed{sandbox: newSandbox(t)}
				server, restartProxy := f.server("raw", "modern", "events=feed", "delivery="+delivery), func() {}
				switch route {
				case "serve-stdio":
					server = append([]string{"--", "mcpq", "serve-stdio"}, server...)
				case "proxy":
					server, restartProxy = f.restartableProxy(server)
				}
				watch := func() *exec.Cmd {
					return f.start(`exec mcpq watch --event line.added --cursor-file cursor -q .data.text "$@" >>heard 2>>log`, server...)
				}
				running := watch()
				for _, upset := range []func(){f.killServer, restartProxy, func() { kill(running); f.grow(); running = watch() }} {
					f.awaitCursor()
					upset()
					f.grow()
				}
				if f.awaitCursor(); !slices.Equal(strings.Fields(f.read("heard")), f.lines) {
					t.Errorf("heard:\n%s\n%s", f.read("heard"), f.read("log"))
				}
			})
		}
	}
}

func (f *feed) restartableProxy(server []string) (url []string, restart func()) {
	address := "127.0.0.1:" + rig.Must(rig.FreePort())(f)
	start := func() *exec.Cmd { return f.start(`exec mcpq proxy --listen `+address+` "$@" 2>>log`, server...) }
	proxy := start()
	rig.Eventually(func() bool { return rig.IsListening(address) })
	return []string{"http://" + address + "/mcp", "shard=7"}, func() {
		kill(proxy)
		proxy = start()
	}
}
