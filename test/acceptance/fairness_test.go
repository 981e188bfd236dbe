//go:build unix

package acceptance

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"mcpq/test/rig"
)

func TestAnAbandonedQuestionDoesNotHoldItsSession(t *testing.T) {
	s := newSandbox(t)
	p := s.proxy(append([]string{"--idle", "1s"}, s.server("raw")...)...)
	asking := p.open().post(toolCall(1, "ask", `,"arguments":{"with":"?"}`))
	for lines := bufio.NewScanner(asking.Body); lines.Scan() && !strings.Contains(lines.Text(), "elicitation/create"); {
		continue
	}
	asking.Body.Close()
	p.awaitMetric("mcpq_sessions", func(n int) bool { return n == 0 })
	s.expectNoProcesses()
}

func TestACallerCannotUseUpTheRequestsInFlight(t *testing.T) {
	s := newSandbox(t)
	s.write("tokens", "greedy\npatient\n")
	p := s.proxy(append([]string{"--token-file", "tokens", "--max-in-flight", "8", "--drain", "1ms"}, s.server("raw", "modern")...)...)
	post := func(token, tool string) (response, error) {
		body, headers := modernCall(1, tool, token, "")
		return trySend(http.MethodPost, p.url, body, append(headers, "Authorization", "Bearer "+token)...)
	}
	const share = 6
	for range share {
		go post("greedy", "hang") //nolint:errcheck // It fails when the proxy stops.
	}
	s.awaitLog(`"name":"hang"`, share)
	s.expectStatus(rig.Must(post("greedy", "count"))(t), http.StatusTooManyRequests)
	s.expectStatus(rig.Must(post("patient", "count"))(t), http.StatusOK)
}

func TestAGroupWithNoLivingMemberIsUnhealthy(t *testing.T) {
	s := newSandbox(t)
	s.writeEntries(shellEntry("dead", "exit 1"), shellEntry("alive", "exec peer raw"))
	for group, want := range map[string]int{"group:dead": http.StatusServiceUnavailable, "group:dead,alive": http.StatusOK} {
		p := s.proxy(group, "--config", "servers.json")
		health, err := s.send(http.MethodGet, p.at("/healthz"), "").StatusCode, s.command("mcpq", "status", group, "--config", "servers.json").Run()
		if health != want || (err == nil) != (want == http.StatusOK) {
			t.Errorf("%s: /healthz gives %d, and status %v", group, health, err)
		}
	}
}
