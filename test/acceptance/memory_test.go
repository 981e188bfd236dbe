//go:build unix

package acceptance

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"mcpq/test/rig"
)

const mebibyte = 1 << 20

func padded(id int, tool string, size int) string {
	return toolCall(id, tool, `,"pad":"`+strings.Repeat("x", size)+`"`)
}

// begin sends the headers of a post, and returns the connection for its body.
func (l legacySession) begin(framing string) net.Conn {
	l.Helper()
	conn := rig.Must(net.Dial("tcp", rig.Must(url.Parse(l.url))(l).Host))(l)
	l.Cleanup(func() { _ = conn.Close() })
	rig.Must(fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nMcp-Session-Id: %s\r\n%s\r\n\r\n", l.id, framing))(l)
	return conn
}

func (l legacySession) expectStatusOn(conn net.Conn, want int) {
	l.Helper()
	l.expectStatus(response{rig.Must(http.ReadResponse(bufio.NewReader(conn), nil))(l)}, want) //nolint:bodyclose // expectStatus does
}

func (p runningProxy) awaitHeld(atLeast, below int) {
	p.Helper()
	p.awaitMetric("mcpq_held_bytes", func(n int) bool { return n >= atLeast && n < below })
}

func TestUploadsCountAgainstTheLimits(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"--max-memory=3MiB", "--max-in-flight=1"} {
		t.Run(limit, func(t *testing.T) {
			s := newSandbox(t)
			session := s.proxy(append([]string{limit}, s.server("raw")...)...).open()
			body := padded(1, "count", 2*mebibyte)
			length := fmt.Sprint("Content-Length: ", len(body))
			first := session.begin(length)
			session.awaitHeld(2*mebibyte, 3*mebibyte)

			session.expectStatusOn(session.begin(length), http.StatusServiceUnavailable) // before any of its body
			for framing, text := range map[string]string{length: body, "Transfer-Encoding: chunked": fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(body), body)} {
				conn := session.begin(framing)
				rig.Must(io.WriteString(conn, text))(t)
				session.expectStatusOn(conn, http.StatusServiceUnavailable)
			}

			rig.Must(io.WriteString(first, body))(t)
			session.expectStatusOn(first, http.StatusOK)
			s.expect(fmt.Sprint(strings.Count(s.log(), "tools/call")), "^1$")
		})
	}
}

func TestUnreadAnswersCountAgainstTheLimits(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"--max-memory=20MiB", "--max-in-flight=1"} {
		t.Run(limit, func(t *testing.T) {
			s := newSandbox(t)
			session := s.proxy(append([]string{limit}, s.server("raw")...)...).open()
			unread := session.post(toolCall(1, "big", fmt.Sprintf(`,"arguments":{"size":%d}`, 24*mebibyte)))
			s.expectStatus(session.post(ping), http.StatusServiceUnavailable)
			s.expectStatus(session.post(cancellation(7)), http.StatusAccepted)
			s.expect(fmt.Sprint(strings.Count(unread.text(), "xx")), fmt.Sprintf("^%d$", 12*mebibyte))
			s.expectStatus(session.post(ping), http.StatusOK)
			session.awaitHeld(0, 1)
		})
	}
}

func TestABodyThatCanNeverFitIsNotAskedForAgain(t *testing.T) {
	s := newSandbox(t)
	session := s.proxy("demo", "--max-memory", "1MiB").open()
	s.expectStatus(session.post(padded(1, "echo", 2*mebibyte)), http.StatusRequestEntityTooLarge)
}

// stuck returns the words for a server that stops reading after initialize, until the file "go" is there.
func (s sandbox) stuck() []string {
	s.write("stuck.sh", `read -r line
		echo '{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2025-11-25","capabilities":{}}}'
		until [ -e go ]; do sleep 0.01; done
		exec peer raw log=peer.log`)
	return []string{"--", "sh", "stuck.sh"}
}

func TestANotificationForAStuckChildEndsWithItsSender(t *testing.T) {
	s := newSandbox(t)
	session := s.proxy(s.stuck()...).open()
	body := `{"jsonrpc":"2.0","method":"notifications/big","params":{"pad":"` + strings.Repeat("x", mebibyte) + `"}}`
	conn := session.begin(fmt.Sprintf("Content-Length: %d", len(body)))
	rig.Must(io.WriteString(conn, body))(t)
	session.awaitHeld(mebibyte, 2*mebibyte)
	_ = conn.Close()
	session.awaitHeld(0, mebibyte)
}

func TestTheOldTransportIsNoWayAroundTheLimits(t *testing.T) {
	s := newSandbox(t)
	p := s.proxy(s.server("raw")...)
	s.expect(s.send(http.MethodPost, p.at("/message?sessionId="+p.open().id), ping).text(), "not opened with GET /sse")

	events := bufio.NewScanner(s.send(http.MethodGet, p.at("/sse"), "").Body)
	for events.Scan() && !strings.HasPrefix(events.Text(), "data: ") {
		s.Log(events.Text())
	}
	endpoint := p.at("/" + strings.TrimPrefix(events.Text(), "data: "))
	s.expect(s.send(http.MethodPost, endpoint, "["+initialize+"]").text(), "initialize cannot be part of a batch")
}

func TestAStuckChildCollectsNothing(t *testing.T) {
	s := newSandbox(t)
	session := s.proxy(s.stuck()...).open()
	for id := 1; id <= 4; id++ {
		pending := session.later(padded(id, "count", mebibyte))
		session.awaitMetric("mcpq_requests_in_flight", func(n int) bool { return n == 1 })
		rig.Eventually(func() bool { // until the call is far enough along to be cancelled
			session.later(cancellation(id))
			return len(pending) > 0
		})
		session.awaitMetric("mcpq_requests_in_flight", func(n int) bool { return n == 0 })
	}
	s.write("go", "")
	s.expect(session.post(toolCall(5, "count", "")).text(), `"text":"[12]"`) // Only the first may have been begun.
}

func TestABatchStopsWhenItsAnswersFillTheBudget(t *testing.T) {
	s := newSandbox(t)
	session := s.proxy(append([]string{"--max-memory=3MiB"}, s.server("raw")...)...).open()
	var calls []string
	for id := 1; id <= 10; id++ {
		calls = append(calls, toolCall(id, "big", fmt.Sprintf(`,"arguments":{"size":%d}`, 2*mebibyte)))
	}
	answer := session.post("[" + strings.Join(calls, ",") + "]").text()
	s.expect(fmt.Sprint(strings.Count(answer, `"result"`), strings.Count(answer, "not run"), strings.Count(s.log(), "tools/call")), "^2 8 2$")
	session.awaitHeld(0, 1)
}

func TestAReaderThatKeepsOthersWaitingIsCutOff(t *testing.T) {
	s := newSandbox(t)
	p := s.proxy(append([]string{"--shared", "--max-memory=20MiB", "--drain=0"}, s.server("raw")...)...)
	stalled, other := p.open(), p.open()
	other.later(toolCall(1, "hang", ""))
	s.awaitLog(`"hang"`, 1)
	unread := stalled.post(toolCall(1, "big", fmt.Sprintf(`,"arguments":{"size":%d}`, 24*mebibyte)))
	p.awaitHeld(0, mebibyte)
	if _, err := io.Copy(io.Discard, unread.Body); err == nil {
		t.Error("an answer that was cut off looks whole")
	}
	s.expectStatus(other.post(ping), http.StatusOK)
}
