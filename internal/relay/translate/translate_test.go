package translate

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/mcpconn"
	"mcpq/test/puppet"
	"mcpq/test/rig"
)

const modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
	`"io.modelcontextprotocol/clientCapabilities":{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}}`

func connect(t *testing.T, greet func(*puppet.Server) *puppet.Peer) (*mcpconn.Conn, *puppet.Peer) {
	t.Helper()
	server := puppet.NewServer(t)
	connecting := wait.Start(func() (*mcpconn.Conn, error) {
		return mcpconn.Connect(t.Context(), server.Target(), mcpconn.Options{Bridge: mcpconn.BridgeOptions{Shared: true}})
	})
	p := greet(server)
	conn := rig.Must(connecting.Wait(t.Context()))(t)
	t.Cleanup(conn.Close)
	return conn, p
}

func start(ctx context.Context, u relay.Upstream, related func(*jsonrpc.Message), method, params string) *wait.Attempt[*jsonrpc.Message] {
	request := puppet.Parse(fmt.Sprintf(`{"jsonrpc":"2.0","id":"host's","method":%q,"params":{%s}}`, method, params))
	return wait.Start(func() (*jsonrpc.Message, error) {
		return u.Exchange(ctx, relay.Exchange{Request: request, Related: related})
	})
}

func TestALegacyQuestionBecomesARoundOfInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, p := connect(t, (*puppet.Server).AcceptLegacy)
		u := ModernServer(t.Context(), conn, nil)
		first := start(t.Context(), u, nil, "prompts/get", `"name":"p",`+modernMeta)
		call := p.Expect(`"params":\{"name":"p"\}`)
		p.Send(`"id":5,"method":"elicitation/create","params":{"n":1.10}`)
		asked := rig.Must(first.Wait(t.Context()))(t)
		puppet.Match(t, asked.Raw, `"input-1":\{"method":"elicitation/create","params":\{"n":1.10\}\}`)

		second := start(t.Context(), u, nil, "prompts/get",
			fmt.Sprintf(`"name":"p","requestState":%s,"inputResponses":{"input-1":"yes"},%s`, asked.Result.Get("requestState"), modernMeta))
		p.Expect(`"id":5,"result":"yes"`)
		p.Reply(call, `{"messages":[]}`)
		puppet.Match(t, puppet.Outcome(t, second), `"id":"host's","result":\{"messages":\[\],"resultType":"complete"`)
	})
}

func TestConcurrentPollsStartATasksCallOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, p := connect(t, (*puppet.Server).AcceptLegacy)
		u := ModernServer(t.Context(), conn, nil)
		var polls []*wait.Attempt[*jsonrpc.Message]
		var requests []*jsonrpc.Message
		for range 50 {
			polls = append(polls, start(t.Context(), u, nil, "tasks/get", `"taskId":"t",`+modernMeta))
			requests = append(requests, p.Expect("tasks/get"))
		}
		for _, request := range requests {
			p.Reply(request, `{"taskId":"t","status":"input_required"}`)
		}
		p.Expect("tasks/result")
		p.ExpectNothing()
		p.Send(`"id":5,"method":"elicitation/create","params":{"_meta":{"io.modelcontextprotocol/related-task":{"taskId":"t"}}}`)
		for _, poll := range polls {
			puppet.Match(t, puppet.Outcome(t, poll), `"inputRequests":\{"input-1"`)
		}
	})
}

func TestARoundOfInputBecomesALegacyQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, p := connect(t, func(s *puppet.Server) *puppet.Peer {
			p := s.Accept()
			p.Reply(p.Expect("server/discover"), puppet.ModernGreeting)
			return p
		})
		heard := make(chan *jsonrpc.Message, 4)
		hear := func(m *jsonrpc.Message) { heard <- m }
		initialize := puppet.Parse(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{"roots":{}}}}`)
		session, greeting := NewLegacySession(t.Context(), conn, initialize, hear, nil)
		puppet.Match(t, greeting.Raw, `"protocolVersion":"2025-06-18"`)

		const askForRoots = `{"resultType":"input_required","requestState":"s","inputRequests":{"q":{"method":"roots/list"}}}`
		ctx, cancel := context.WithCancel(t.Context())
		call := start(ctx, session, hear, "tools/call", `"name":"t"`)
		p.Reply(p.Expect(`clientCapabilities":\{"roots":\{\}`), askForRoots)
		rig.Must(session.Exchange(ctx, relay.Exchange{Request: jsonrpc.NewResponse((<-heard).ID, []byte(`"mine"`), nil)}))(t)
		p.Reply(p.Expect(`"inputResponses":\{"q":"mine"\},"requestState":"s"`), askForRoots)

		// A question that is still open when its call ends is withdrawn.
		open := <-heard
		cancel()
		puppet.Match(t, (<-heard).Raw, "notifications/cancelled.*"+string(open.ID))
		puppet.Match(t, puppet.Outcome(t, call), "^error")
	})
}
