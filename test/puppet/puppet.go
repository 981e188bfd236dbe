// Package puppet has a server, and a host, whose every message a unit test
// writes by hand. They run in the test's process, and so work under synctest.
package puppet

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"regexp"
	"testing"
	"testing/synctest"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/mcpconn"
)

// These are what a server answers to each handshake.
const (
	LegacyGreeting = `{"protocolVersion":"2025-11-25","capabilities":{"resources":{"subscribe":true},"tasks":{"requests":{"tools":{"call":{}}}}}}`
	ModernGreeting = `{"supportedVersions":["2026-07-28"],"capabilities":{}}`
)

// Server is a target to which any number of connections can be made.
type Server struct {
	t     *testing.T
	peers chan *Peer
}

// NewServer returns a Server that nobody has connected to.
func NewServer(t *testing.T) *Server { return &Server{t, make(chan *Peer, 16)} }

// Target returns where to connect.
func (s *Server) Target() mcpconn.Target {
	return mcpconn.Pipe{Name: "puppet", Serve: func(ctx context.Context, in io.Reader, out io.Writer) error {
		p := NewPeer(s.t, in, out)
		s.peers <- p
		_, err := wait.On(ctx, p.hungUp)
		return err
	}}
}

// Accept returns the server's end of the next connection.
func (s *Server) Accept() *Peer { return <-s.peers }

// AcceptLegacy is Accept that also gets through the handshake, as a legacy server.
func (s *Server) AcceptLegacy() *Peer {
	s.t.Helper()
	p := s.Accept()
	m := p.Expect(`"server/discover"|"initialize"`)
	if m.Method != "initialize" {
		p.Fail(m, jsonrpc.CodeMethodNotFound)
		m = p.Expect(`"initialize"`)
	}
	p.Reply(m, LegacyGreeting)
	p.Expect("notifications/initialized")
	return p
}

// A Peer is one end of a stream of messages. Only the test's own goroutine uses it.
type Peer struct {
	t        *testing.T
	out      io.Writer
	received chan *jsonrpc.Message
	hungUp   chan struct{}
}

// NewPeer reads in until it ends.
func NewPeer(t *testing.T, in io.Reader, out io.Writer) *Peer {
	p := &Peer{t: t, out: out, received: make(chan *jsonrpc.Message, 4096), hungUp: make(chan struct{})}
	go func() {
		for lines := bufio.NewScanner(in); lines.Scan(); {
			p.received <- Parse(lines.Text())
		}
	}()
	return p
}

// Parse returns the message that some text holds. It panics on a mistake in a test.
func Parse(text string) *jsonrpc.Message {
	messages, _, err := jsonrpc.Split([]byte(text))
	if err != nil {
		panic(fmt.Sprint(err, ": ", text))
	}
	return messages[0]
}

// Expect waits for the next message, which must match a pattern.
func (p *Peer) Expect(pattern string) *jsonrpc.Message {
	p.t.Helper()
	m := <-p.received
	Match(p.t, m.Raw, pattern)
	return m
}

// ExpectNothing waits until all else is blocked, and fails if a message has come.
func (p *Peer) ExpectNothing() {
	p.t.Helper()
	if synctest.Wait(); len(p.received) > 0 {
		p.t.Fatalf("got %s, want nothing", (<-p.received).Raw)
	}
}

// Send writes a message with these members.
func (p *Peer) Send(members string, args ...any) {
	p.t.Helper()
	if _, err := fmt.Fprintf(p.out, `{"jsonrpc":"2.0",`+members+"}\n", args...); err != nil {
		p.t.Fatal(err)
	}
}

// Reply answers a request.
func (p *Peer) Reply(request *jsonrpc.Message, result string) {
	p.t.Helper()
	p.Send(`"id":%s,"result":%s`, request.ID, result)
}

// Fail answers a request with an error.
func (p *Peer) Fail(request *jsonrpc.Message, code int) {
	p.t.Helper()
	p.Send(`"id":%s,"error":{"code":%d,"message":"no"}`, request.ID, code)
}

// HangUp ends a server's connection, as its crash would.
func (p *Peer) HangUp() { close(p.hungUp) }

// Match ends the test unless some text matches a pattern.
func Match[Text ~string | ~[]byte](t *testing.T, got Text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(string(got)) {
		t.Fatalf("got %s\nwant a match for %s", got, pattern)
	}
}

// Outcome waits for an attempt, and returns its value or its error as text.
func Outcome[T any](t *testing.T, attempt *wait.Attempt[T]) string {
	value, err := attempt.Wait(t.Context())
	if m, isMessage := any(value).(*jsonrpc.Message); isMessage && err == nil {
		return string(m.Raw)
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return fmt.Sprintf("%s", any(value))
}
