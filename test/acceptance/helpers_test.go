//go:build unix

package acceptance

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"mcpq/test/peer"
	"mcpq/test/rig"
)

// A sandbox is a folder and a home in which a Go test runs commands.
type sandbox struct {
	*testing.T
	dir string
}

func newSandbox(t *testing.T) sandbox {
	t.Helper()
	t.Parallel()
	return sandbox{t, t.TempDir()}
}

func (s sandbox) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), rig.HomeIn(s.dir)...)
	return cmd
}

// run returns the stdout of a command that must succeed.
func (s sandbox) run(argv ...string) string {
	s.Helper()
	var stderr strings.Builder
	cmd := s.command(argv...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		s.Fatalf("%v: %v\n%s", argv, err, stderr.String())
	}
	return string(stdout)
}

func (s sandbox) path(name string) string { return filepath.Join(s.dir, name) }

func (s sandbox) write(name, text string) {
	s.Helper()
	if err := os.WriteFile(s.path(name), []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
}

// log returns what the peers have noted.
func (s sandbox) log() string {
	text, _ := os.ReadFile(s.path("peer.log"))
	return string(text)
}

func (s sandbox) awaitLog(text string, count int) {
	s.Helper()
	if !rig.Eventually(func() bool { return strings.Count(s.log(), text) >= count }) {
		s.Fatalf("the log never had %q %d times:\n%s", text, count, s.log())
	}
}

func (s sandbox) expectNoProcesses() {
	s.Helper()
	if problem := rig.Survivors(s.log()); problem != "" {
		s.Error(problem)
	}
}

// server returns the words that name a peer, which with "http" is started here.
func (s sandbox) server(quirks ...string) []string {
	q := append(peer.Quirks(quirks), "log="+s.path("peer.log"))
	if !q.Has("http") {
		return append([]string{"--", "peer"}, q...)
	}
	server, stop, err := startServer(q)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(stop)
	return []string{server.URL}
}

type runningProxy struct {
	sandbox
	url  string
	cmd  *exec.Cmd
	stop func() (exitCode int)
}

func (s sandbox) proxy(args ...string) runningProxy {
	s.Helper()
	cmd := s.command(append([]string{"mcpq", "proxy", "--listen", "127.0.0.1:0"}, args...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout := rig.Must(cmd.StdoutPipe())(s)
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	stop := func() int {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
		return cmd.ProcessState.ExitCode()
	}
	s.Cleanup(func() {
		if code := stop(); code != 143 || s.Failed() {
			s.Errorf("the proxy ended with %d:\n%.5000s", code, stderr.String())
		}
	})
	return runningProxy{s, strings.TrimSpace(rig.Must(bufio.NewReader(stdout).ReadString('\n'))(s)), cmd, stop}
}

func (p runningProxy) at(path string) string { return strings.TrimSuffix(p.url, "/mcp") + path }

func (p runningProxy) metric(name string) int {
	p.Helper()
	match := regexp.MustCompile(`(?m)^` + name + ` (\d+)`).FindStringSubmatch(p.send(http.MethodGet, p.at("/metrics"), "").text())
	if match == nil {
		p.Fatalf("there is no metric %s", name)
	}
	return rig.Must(strconv.Atoi(match[1]))(p)
}

func (p runningProxy) awaitMetric(name string, holds func(int) bool) {
	p.Helper()
	if !rig.Eventually(func() bool { return holds(p.metric(name)) }) {
		p.Fatalf("%s stays at %d", name, p.metric(name))
	}
}

type response struct{ *http.Response }

func (r response) text() string {
	defer r.Body.Close()
	body, _ := io.ReadAll(r.Body)
	return string(body)
}

// send makes a request on a connection of its own. Headers come in pairs.
func (s sandbox) send(method, url, body string, headers ...string) response {
	s.Helper()
	r, err := trySend(method, url, body, headers...)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = r.Body.Close() })
	return r
}

func trySend(method, url, body string, headers ...string) (response, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return response{}, err
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	r, err := (&http.Client{Timeout: rig.Timeout}).Do(request) //nolint:bodyclose // text does
	return response{r}, err
}

func (s sandbox) expect(got, pattern string) {
	s.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		s.Errorf("got %.2000s\nwant a match for %s", got, pattern)
	}
}

func receive[T any](s sandbox, c <-chan T) T {
	s.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(rig.Timeout):
		s.Fatal("nothing arrived")
		panic("unreachable")
	}
}
