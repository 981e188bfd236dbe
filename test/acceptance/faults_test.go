//go:build unix

package acceptance

import (
	"bufio"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

const (
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}}}}`
	ping       = `{"jsonrpc":"2.0","id":"ping","method":"ping"}`
)

func toolCall(id int, tool, more string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q%s}}`, id, tool, more)
}

func modernCall(id int, tool, client, more string) (body string, headers []string) {
	meta := `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}},` +
		`"io.modelcontextprotocol/clientInfo":{"name":"` + client + `"}}`
	return toolCall(id, tool, more+meta), []string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", tool}
}

// A legacySession is a client that is driven by hand.
type legacySession struct {
	runningProxy
	id string
}

func (p runningProxy) open() legacySession {
	p.Helper()
	r := p.send(http.MethodPost, p.url, initialize)
	p.expect(r.text(), `"result"`)
	session := legacySession{p, r.Header.Get("Mcp-Session-Id")}
	session.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`).text()
	return session
}

func (l legacySession) post(body string) response {
	l.Helper()
	return l.send(http.MethodPost, l.url, body, "Mcp-Session-Id", l.id)
}

// later posts in the background.
func (l legacySession) later(body string) <-chan string {
	answer := make(chan string, 1)
	go func() {
		if r, err := trySend(http.MethodPost, l.url, body, "Mcp-Session-Id", l.id); err != nil {
			answer <- err.Error()
		} else {
			answer <- r.text()
		}
	}()
	return answer
}

func (s sandbox) expectStatus(r response, want int) {
	s.Helper()
	overload := want == http.StatusTooManyRequests || want == http.StatusServiceUnavailable
	if text := r.text(); r.StatusCode != want || overload && r.Header.Get("Retry-After") == "" {
		s.Errorf("got %d %v %s, want %d", r.StatusCode, r.Header, text, want)
	}
}

func TestSessionsHaveTheirOwnChildAndLeaveNothingBehind(t *testing.T) {
	s := newSandbox(t)
	p := s.proxy(s.server("raw")...)
	baseline := p.metric("go_goroutines")
	sessions := []legacySession{p.open(), p.open(), p.open()}
	for _, session := range sessions {
		s.expect(session.post(toolCall(1, "count", "")).text(), `"text":"1"`)
	}
	pending := sessions[0].later(toolCall(2, "hang", ""))
	s.awaitLog(`"hang"`, 1)
	for _, session := range sessions {
		s.expectStatus(s.send(http.MethodDelete, p.url, "", "Mcp-Session-Id", session.id), http.StatusNoContent)
	}
	s.expect(receive(s, pending), `"id":2,"error"`)
	s.expectNoProcesses()
	p.awaitMetric("go_goroutines", func(n int) bool { return n <= baseline })
}

func TestTheLongestIdleSessionMakesRoom(t *testing.T) {
	s := newSandbox(t)
	p := s.proxy(append([]string{"--max-sessions", "2", "--drain", "0"}, s.server("raw")...)...)
	first, second := p.open(), p.open()
	s.expectStatus(first.post(ping), http.StatusOK)
	third := p.open()
	s.expectStatus(second.post(ping), http.StatusNotFound)

	first.later(toolCall(1, "hang", ""))
	third.later(toolCall(1, "hang", ""))
	s.awaitLog(`"hang"`, 2)
	s.expectStatus(s.send(http.MethodPost, p.url, initialize), http.StatusServiceUnavailable)
}

func TestSessionsExpire(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--idle", "--lifetime"} {
		t.Run(flag, func(t *testing.T) {
			s := newSandbox(t)
			p := s.proxy(append([]string{flag, "0.2"}, s.server("raw")...)...)
			session := p.open()
			s.expectNoProcesses()
			s.expectStatus(session.post(ping), http.StatusNotFound)
		})
	}
}

func TestSessionsStartInTurn(t *testing.T) {
	s := newSandbox(t)
	// A child that finds another still starting exits.
	p := s.proxy("--max-starting", "1", "--protocol", "legacy", "--", "sh", "-c", "mkdir starting && ls / >/dev/null && rmdir starting && exec peer raw")
	var answers []<-chan string
	for range 8 {
		answers = append(answers, legacySession{runningProxy: p}.later(initialize))
	}
	for _, answer := range answers {
		s.expect(receive(s, answer), `"result"`)
	}
}

func TestOverloadIsRefusedAndCancellationGetsThrough(t *testing.T) {
	s := newSandbox(t)
	p := s.proxy(append([]string{"--max-in-flight", "2", "--max-session-in-flight", "1", "--drain", "0"}, s.server("raw")...)...)
	a, b, c := p.open(), p.open(), p.open()
	pending := a.later(toolCall(1, "hang", ""))
	s.awaitLog(`"hang"`, 1)
	s.expectStatus(a.post(ping), http.StatusTooManyRequests)
	b.later(toolCall(1, "hang", ""))
	s.awaitLog(`"hang"`, 2)
	s.expectStatus(c.post(ping), http.StatusServiceUnavailable)

	notice := `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"reason":"bored","requestId":1}}`
	s.expectStatus(a.post(notice), http.StatusAccepted)
	s.awaitLog(notice, 1)
	if answer := receive(s, pending); strings.Contains(answer, "jsonrpc") {
		t.Errorf("a cancelled request was answered: %s", answer)
	}
	s.expectStatus(c.post(ping), http.StatusOK)
}

func TestAQuestionThatFitsTwoCallsIsRefused(t *testing.T) {
	s := newSandbox(t)
	p := s.proxy(append([]string{"--shared", "--drain", "0"}, s.server("raw")...)...)
	a, b := p.open(), p.open()
	ask := toolCall(1, "ask", `,"arguments":{"with":"for b"}`)
	pending := a.later(toolCall(1, "hang", ""))
	s.awaitLog(`"hang"`, 1)
	s.expect(b.post(ask).text(), "cannot tell which")

	// Nor is it settled by a's cancelling: the server may not have stopped.
	a.post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`).text()
	if got := receive(s, pending); strings.Contains(got, "for b") {
		t.Errorf("a got b's question: %s", got)
	}
	s.expect(b.post(ask).text(), "cannot tell which")
	s.expect(fmt.Sprint(strings.Count(s.log(), "pid ")), "^1$")
}

func TestAParkedCallBelongsToItsCaller(t *testing.T) {
	s := newSandbox(t)
	s.write("tokens", "# two callers\ntoken-of-ann\ntoken-of-bob\n")
	p := s.proxy(append([]string{"--token-file", "tokens"}, s.server("raw")...)...)
	call := func(token, tool, more string) string {
		body, headers := modernCall(1, tool, "host", `,"arguments":{"with":"Name?"}`+more)
		return s.send(http.MethodPost, p.url, body, append(headers, "Authorization", "Bearer "+token)...).text()
	}
	first := call("token-of-ann", "ask", "")
	match := regexp.MustCompile(`"inputRequests":\{("[^"]+").*"requestState":("[^"]{20,}")`).FindStringSubmatch(first)
	if match == nil {
		t.Fatal(first)
	}
	retry := `,"inputResponses":{` + match[1] + `:{"action":"accept","content":{"name":"Ann"}}},"requestState":` + match[2]
	s.expect(call("token-of-bob", "ask", retry), "unknown or has expired")
	s.expect(call("token-of-ann", "count", retry), "unknown or has expired")
	s.expect(call("token-of-ann", "ask", retry), `Ann.*"resultType":"complete"`)
	s.expect(call("token-of-ann", "ask", retry), "unknown or has expired")
	s.expect(fmt.Sprint(strings.Count(s.log(), `"tools/call"`)), "^1$")
}

func TestAnAnswerNeverReachesARestartedServer(t *testing.T) {
	s := newSandbox(t)
	p := s.proxy(s.server("raw")...)
	call := func(tool, client, more string) string {
		body, headers := modernCall(1, tool, client, `,"arguments":{"with":"Password?","size":1}`+more)
		return s.send(http.MethodPost, p.url, body, headers...).text()
	}
	retry := func(asked, action string) string {
		return `,"inputResponses":{"input-1":{"action":"` + action + `"}},` + regexp.MustCompile(`"requestState":"\w+"`).FindString(asked)
	}
	before := call("ask", "ann", "")
	s.expect(call("crash", "ann", ""), "exit status 1")
	after := call("ask", "bob", "") // under the same id, from a new child
	s.expect(call("ask", "ann", retry(before, "accept")), "exit status 1")
	s.expect(call("ask", "bob", retry(after, "decline")), "decline")
}

func TestASlowReaderStallsNobody(t *testing.T) {
	s := newSandbox(t)
	const flood = `{"tools": {"flood": {"command": ["sh", "-c", "yes $(printf %04000d 0) | head -n 8000 >&2; echo finished >peer.log"]},
		"quick": {"command": ["echo", "fine"]}}}`
	s.write("tools.json", flood)
	p := s.proxy("--shared", "--", "mcpq", "serve-stdio", "script:tools.json")
	slow, other := p.open(), p.open()
	unread := slow.post(toolCall(1, "flood", `,"_meta":{"progressToken":1}`))
	s.awaitLog("finished", 1)
	s.expect(other.post(toolCall(1, "quick", "")).text(), "fine")

	events := unread.text()
	s.expect(events[len(events)-200:], `"id":1`)
	if got := strings.Count(events, "notifications/progress"); got >= 8000 {
		t.Errorf("all %d notifications were kept for a reader that did not read", got)
	}
}

func TestSIGTERMDrains(t *testing.T) {
	s := newSandbox(t)
	s.write("tools.json", `{"tools": {"wait": {"command": ["sh", "-c", "echo pid $$ >>peer.log; read line <fifo; echo $line"]}}}`)
	if err := syscall.Mkfifo(s.path("fifo"), 0o600); err != nil {
		t.Fatal(err)
	}
	p := s.proxy("script:tools.json")
	session := p.open()
	stream := s.send(http.MethodGet, p.url, "", "Mcp-Session-Id", session.id)
	pending := session.later(toolCall(1, "wait", ""))
	s.awaitLog("pid", 1)
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	stream.text() // which ends when the drain begins
	s.write("fifo", "finished\n")
	s.expect(receive(s, pending), "finished")
	_ = p.cmd.Wait()
	s.expectNoProcesses()
}

func TestWhatDoesNotDrainIsAnswered(t *testing.T) {
	s := newSandbox(t)
	p := s.proxy(append([]string{"--drain", "0.05"}, s.server("raw", "stubborn")...)...)
	pending := p.open().later(toolCall(1, "hang", ""))
	s.awaitLog(`"hang"`, 1)
	p.stop()
	s.expect(receive(s, pending), `"id":1,"error".*shutting down`)
	s.expectNoProcesses()
}

func TestAQuestionReachesAClientWithNoStream(t *testing.T) {
	s := newSandbox(t)
	session := s.proxy(append([]string{"--drain", "0"}, s.server("raw")...)...).open()
	events := bufio.NewScanner(session.post(toolCall(1, "ask", `,"arguments":{"with":"Name?"}`)).Body)
	next := func() string {
		for events.Scan() && !strings.HasPrefix(events.Text(), "data: ") {
			continue
		}
		return events.Text()
	}
	s.expect(next(), `"id":"ask-1","method":"elicitation/create"`)
	s.expectStatus(session.post(`{"jsonrpc":"2.0","id":"ask-1","result":{"action":"decline"}}`), http.StatusAccepted)
	s.expect(next(), "decline")
}

func TestIdenticalReadsShareARequest(t *testing.T) {
	s := newSandbox(t)
	s.write("m.json", `{"resources": {"r://slow": {"command": ["sh", "-c", "echo read >>peer.log; until [ -e go ]; do sleep 0.01; done; echo text"]}}}`)
	s.write("script.sh", `mcpq session start s script:m.json --while-pid $$
		{ for i in 1 2 3 4; do echo '{"method":"resources/read","params":{"uri":"r://slow"}}'; done; } |
			mcpq batch @s --parallel 4 -q text &
		tries=0
		until [ $((tries += 1)) -gt 5000 ] || [ "$(mcpq session list -q '.[0].socket' | xargs -I{} curl -s --unix-socket {} http://x/server/root/metrics | grep ^mcpq_requests_in_flight)" = "mcpq_requests_in_flight 4" ]; do :; done
		touch go; wait; mcpq session stop s`)
	s.needs("curl")
	out, err := s.command("sh", "script.sh").CombinedOutput()
	s.expect(fmt.Sprint(strings.Count(string(out), "text"), strings.Count(s.log(), "read"), err), "^4 1 <nil>$")
}
