//go:build unix

package acceptance

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"mcpq/internal/system/child"
	"mcpq/test/rig"
)

func (p runningProxy) callModern(tool, more string) string {
	p.Helper()
	body, headers := modernCall(1, tool, "host", more)
	return p.send(http.MethodPost, p.url, body, headers...).text()
}

func (p runningProxy) expectHealthy() {
	p.Helper()
	p.expectStatus(p.send(http.MethodGet, p.at("/healthz"), ""), http.StatusOK)
}

func TestHealthChecksLeaveTheServerItsLock(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flag, server string
		starts       int
	}{{"--shared=false", "raw", 2}, {"--shared", "raw", 1}, {"--shared", "sdk", 2}} {
		t.Run(c.flag+" "+c.server, func(t *testing.T) {
			s := newSandbox(t)
			s.write("go", "")
			p := s.proxy(append([]string{c.flag}, s.exclusive(c.server)...)...)
			p.expectHealthy()
			session := p.open()
			p.expectHealthy()
			s.expect(session.post(toolCall(1, "count", "")).text(), `"text":"1"`)
			s.expectStarts(c.starts)
		})
	}
}

func TestAHealthCheckStartsNothingBesideASession(t *testing.T) {
	s := newSandbox(t)
	s.write("go", "")
	p := s.proxy(s.exclusive("raw")...)
	p.open()
	p.expectHealthy()
	s.expectStarts(1)
}

func TestBothErasShareAServerThatCannotRunTwice(t *testing.T) {
	s := newSandbox(t)
	s.write("go", "")
	p := s.proxy(append([]string{"--shared"}, s.exclusive("raw")...)...)
	s.expect(p.open().post(toolCall(1, "count", "")).text(), `"text":"1"`)
	s.expect(p.callModern("count", ""), `"text":"2"`)
}

func TestASharedChildThatExitsIsStartedForTheNextCaller(t *testing.T) {
	s := newSandbox(t)
	p := s.proxy(append([]string{"--shared"}, s.server("raw")...)...)
	s.expect(p.callModern("count", ""), `"text":"1"`)
	session := p.open()
	s.expect(p.callModern("crash", `,"arguments":{"size":0}`), "exit status 0")
	s.expect(p.callModern("count", ""), `"text":"1"`)
	s.expect(session.post(toolCall(1, "count", "")).text(), `"text":"2"`)
}

func TestNoMoreChildrenLiveThanSessionsAreAllowed(t *testing.T) {
	s := newSandbox(t)
	p := s.proxy(append([]string{"--max-sessions", "2"}, s.server("raw", "stubborn")...)...)
	for range 4 {
		p.open()
		alive := 0
		for _, match := range regexp.MustCompile(`(?m)^pid (\d+)`).FindAllStringSubmatch(s.log(), -1) {
			if child.Alive(rig.Must(strconv.Atoi(match[1]))(t)) {
				alive++
			}
		}
		s.expect(fmt.Sprint(alive), "^[12]$")
	}
}

func TestACallerCannotEvictTheOthers(t *testing.T) {
	s := newSandbox(t)
	s.write("tokens", "token-of-ann\ntoken-of-bob\ntoken-of-cid\n")
	p := s.proxy("demo", "--token-file", "tokens", "--max-sessions", "3")
	open := func(name string) []string {
		headers := []string{"Authorization", "Bearer token-of-" + name}
		return append(headers, "Mcp-Session-Id", s.send(http.MethodPost, p.url, initialize, headers...).Header.Get("Mcp-Session-Id"))
	}
	statuses := func(sessions ...[]string) (all string) {
		for _, headers := range sessions {
			all += fmt.Sprint(s.send(http.MethodPost, p.url, ping, headers...).StatusCode, " ")
		}
		return strings.TrimSpace(all)
	}
	ann, bob1, bob2, bob3, bob4 := open("ann"), open("bob"), open("bob"), open("bob"), open("bob")
	cid := open("cid")
	bob5 := open("bob")
	s.expect(statuses(ann, cid, bob5, bob1, bob2, bob3, bob4), "^200 200 200 404 404 404 404$")
}
