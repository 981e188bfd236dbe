package mcpconn_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"mcpq/mcpconn"
	"mcpq/test/puppet"
	"mcpq/test/rig"
)

func TestALostCallFailsAndTheNextShareOneNewSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, server, p := connectLegacy(t, mcpconn.Options{Bridge: mcpconn.BridgeOptions{Shared: true}})
		lost := startCall(t.Context(), conn, "lost")
		p.Expect("lost")
		p.HangUp()
		puppet.Match(t, puppet.Outcome(t, lost.Attempt), "^error")

		calls := []call{startCall(t.Context(), conn, "next"), startCall(t.Context(), conn, "next")}
		p = server.AcceptLegacy()
		for range calls {
			p.Reply(p.Expect("next"), `"done"`)
		}
		for _, c := range calls {
			puppet.Match(t, puppet.Outcome(t, c.Attempt), "done")
		}
		p.ExpectNothing()
	})
}

func TestHealingRestoresASubscriptionUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, server, p := connectLegacy(t, mcpconn.Options{Heal: true})
		changes := make(chan *mcpconn.Message, 1)
		go func() { // The listener has no Ready, which it can do without.
			_ = conn.Listen(t.Context(), mcpconn.Listener{Filter: mcpconn.Filter{URIs: []string{"a://b"}}, Changed: func(m *mcpconn.Message) { changes <- m }})
		}()
		p.Reply(p.Expect("resources/subscribe"), "{}")
		synctest.Wait()
		p.HangUp()

		p = server.AcceptLegacy()
		p.Reply(p.Expect(`resources/subscribe.*a://b`), "{}")
		p.Send(`"method":"notifications/resources/updated","params":{"uri":"a://b"}`)
		puppet.Match(t, (<-changes).Raw, "a://b")
	})
}

func TestAServerThatKeepsDyingIsGivenLongerPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, server, p := connectLegacy(t, mcpconn.Options{Heal: true})
		var pauses []time.Duration
		for _, life := range []time.Duration{0, 0, 0, 0, time.Minute} {
			time.Sleep(life)
			synctest.Wait()
			lost := time.Now()
			p.HangUp()
			p = server.AcceptLegacy()
			pauses = append(pauses, time.Since(lost))
		}
		puppet.Match(t, fmt.Sprint(pauses), `^\[0s 50ms 100ms 200ms 0s\]$`)
	})
}

func TestAnAnswerNeverReachesTheNextServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, server, p := connectLegacy(t, mcpconn.Options{})
		first := startCall(t.Context(), conn, "first")
		p.Expect("first")
		p.Send(question)
		stale := <-first.related
		p.HangUp()
		<-first.Done()

		second := startCall(t.Context(), conn, "second")
		p = server.AcceptLegacy()
		p.Expect("second")
		p.Send(question)
		fresh := <-second.related
		conn.Reply(stale, mcpconn.Value(`"stale"`), nil)
		conn.Reply(fresh, mcpconn.Value(`"fresh"`), nil)
		p.Expect("fresh")
	})
}

func TestAChangeThatWasMissedIsAnnouncedAfterAReconnect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, changes := puppet.NewServer(t), make(chan *mcpconn.Message, 1)
		connecting := connect(t, server, mcpconn.Options{Heal: true, Protocol: mcpconn.ProtocolModern, Bridge: mcpconn.BridgeOptions{Shared: true}})
		greet := func() *puppet.Peer {
			p := server.Accept()
			p.Reply(p.Expect("server/discover"), `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{"listChanged":true}}}`)
			return p
		}
		p := greet()
		conn := rig.Must(connecting.Wait(t.Context()))(t)
		go conn.Listen(t.Context(), mcpconn.Listener{Filter: mcpconn.Filter{Tools: true}, Changed: func(m *mcpconn.Message) { changes <- m }}) //nolint:errcheck // It ends with the test.
		const acknowledged = `"method":"notifications/subscriptions/acknowledged","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":%s}}`
		p.Send(acknowledged, p.Expect("subscriptions/listen").ID)
		go conn.Call(t.Context(), "tools/list", nil, mcpconn.Handler{}) //nolint:errcheck // Only its request matters.
		p.Reply(p.Expect("tools/list"), `{"tools":[]}`)
		synctest.Wait()
		p.HangUp()

		p = greet()
		p.Reply(p.Expect("tools/list"), `{"tools":[{"name":"new"}]}`)
		puppet.Match(t, (<-changes).Method, "tools/list_changed")
	})
}
