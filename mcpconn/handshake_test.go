package mcpconn_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"mcpq/mcpconn"
	"mcpq/test/puppet"
)

// A server that is silent about server/discover is sent initialize as well, and may answer either first.
func TestTheRaceOfTheTwoHandshakes(t *testing.T) {
	type answers func(p *puppet.Peer, discover, initialize *mcpconn.Message)
	for name, c := range map[string]struct {
		answer answers
		want   string
	}{
		"an old server that ignores the probe": {func(p *puppet.Peer, _, initialize *mcpconn.Message) {
			p.Reply(initialize, puppet.LegacyGreeting)
		}, "2025-11-25"},
		"a slow old server": {func(p *puppet.Peer, discover, initialize *mcpconn.Message) {
			p.Fail(discover, -32601)
			time.Sleep(time.Minute)
			p.Reply(initialize, puppet.LegacyGreeting)
		}, "2025-11-25"},
		"a slow modern server": {func(p *puppet.Peer, discover, initialize *mcpconn.Message) {
			p.Reply(discover, puppet.ModernGreeting)
			p.Fail(initialize, -32601)
		}, "2026-07-28"},
		"a modern server that answers out of order": {func(p *puppet.Peer, discover, initialize *mcpconn.Message) {
			p.Fail(initialize, -32601)
			synctest.Wait()
			p.Reply(discover, puppet.ModernGreeting)
		}, "2026-07-28"},
		"a modern server that ignores initialize": {func(p *puppet.Peer, discover, _ *mcpconn.Message) {
			p.Reply(discover, puppet.ModernGreeting)
		}, "2026-07-28"},
		"a server that takes both, and so has been initialized": {func(p *puppet.Peer, discover, initialize *mcpconn.Message) {
			p.Reply(discover, puppet.ModernGreeting)
			synctest.Wait()
			p.Reply(initialize, puppet.LegacyGreeting)
		}, "2025-11-25"},
		"a server that takes neither": {func(p *puppet.Peer, discover, initialize *mcpconn.Message) {
			p.Fail(discover, -32601)
			p.Fail(initialize, -32603)
		}, "refused to start a session"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := puppet.NewServer(t)
				connecting := connect(t, server, mcpconn.Options{})
				p := server.Accept()
				discover := p.Expect("server/discover")
				p.ExpectNothing()
				c.answer(p, discover, p.Expect(`"initialize"`))
				conn, err := connecting.Wait(t.Context())
				got := fmt.Sprint(err)
				if err == nil {
					got = conn.Server().Version
				}
				puppet.Match(t, got, c.want)
			})
		})
	}
}

func TestAHostTakesOverTheHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, takeover, relayed := puppet.NewServer(t), make(chan mcpconn.Takeover), make(chan *mcpconn.Message, 1)
		connecting := connect(t, server, mcpconn.Options{Bridge: mcpconn.BridgeOptions{Takeover: takeover, ForHost: true}})
		p := server.Accept()
		p.Expect("server/discover")
		takeover <- mcpconn.Takeover{
			Initialize: puppet.Parse(`{"jsonrpc":"2.0","id":"host's","method":"initialize","params":{"novel":1.10}}`),
			Relay:      func(m *mcpconn.Message) { relayed <- m },
		}
		p.Reply(p.Expect(`"id":"host's".*"novel":1.10`), puppet.LegacyGreeting)
		if _, err := connecting.Wait(t.Context()); err != nil {
			t.Fatal(err)
		}
		p.ExpectNothing() // It is for the host to send notifications/initialized.
		p.Send(`"id":7,"method":"roots/list"`)
		puppet.Match(t, (<-relayed).Raw, "roots/list")
	})
}

func TestTheConnectTimeoutWaitsForAPersonAndNamesItsSetting(t *testing.T) {
	for want, name := range map[string]func(string) string{"with ConnectTimeout$": nil, "with -ConnectTimeout$": func(field string) string { return "-" + field }} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			connecting := connect(t, puppet.NewServer(t), mcpconn.Options{
				ConnectTimeout: time.Second, NameSetting: name, WaitingForUser: func() bool { return time.Since(start) <= time.Minute },
			})
			_, err := connecting.Wait(t.Context())
			puppet.Match(t, fmt.Sprint(time.Since(start), " ", mcpconn.KindOf(err), " ", err), "^1m1s timeout .*"+want)
		})
	}
}

func TestAnEmptyTargetIsAnError(t *testing.T) {
	for _, target := range []mcpconn.Target{nil, mcpconn.Command{}, mcpconn.Endpoint{}, mcpconn.InProcess{}, mcpconn.Pipe{}} {
		if _, err := mcpconn.Connect(t.Context(), target, mcpconn.Options{}); mcpconn.KindOf(err) != "usage" {
			t.Errorf("%T gives %v", target, err)
		}
	}
}
