package bridge_test

import (
	"log/slog"
	"testing"
	"testing/synctest"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/relay/bridge"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/pool"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/test/puppet"
)

const initialize = `"id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","novel":1.10}`

func newBridge(t *testing.T, sharesLegacy bool) (*bridge.Bridge, *puppet.Server) {
	server := puppet.NewServer(t)
	b := bridge.New(bridge.Options{
		Options: pool.Options{Target: server.Target(), Log: slog.New(slog.DiscardHandler)}, SharesLegacy: sharesLegacy,
	})
	t.Cleanup(b.Close)
	return b, server
}

func newHost(t *testing.T, b *bridge.Bridge) *bridge.Host {
	return b.NewHost(t.Context(), caller.Operator(), func(*jsonrpc.Message) {})
}

func say(t *testing.T, h *bridge.Host, members string) *wait.Attempt[*jsonrpc.Message] {
	x := relay.Exchange{Origin: caller.Operator(), Request: puppet.Parse(`{"jsonrpc":"2.0",` + members + `}`)}
	return wait.Start(func() (*jsonrpc.Message, error) { return h.Handle(t.Context(), x), nil })
}

func TestEachLegacyHostGreetsAServerOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, server := newBridge(t, false)
		for range 2 {
			h := newHost(t, b)
			puppet.Match(t, puppet.Outcome(t, say(t, h, `"id":1,"method":"early"`)), "send initialize first")
			greeting := say(t, h, initialize)
			p := server.Accept()
			p.Reply(p.Expect(`"id":0.*"novel":1.10`), `{"protocolVersion":"2025-11-25","capabilities":{},"novel":2.20}`)
			puppet.Match(t, puppet.Outcome(t, greeting), `"novel":2.20`)
			puppet.Match(t, puppet.Outcome(t, say(t, h, initialize)), "already initialized")
		}
	})
}

func TestHostsThatShareAServerKeepTheirOwnIds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, server := newBridge(t, true)
		one, other := newHost(t, b), newHost(t, b)
		greeting := say(t, one, initialize)
		p := server.AcceptLegacy()
		puppet.Match(t, puppet.Outcome(t, greeting), `"result"`)
		puppet.Match(t, puppet.Outcome(t, say(t, other, initialize)), `"result"`)

		say(t, one, `"id":1,"method":"cancelled"`)
		cancelled := p.Expect(`"cancelled"`)
		answer := say(t, other, `"id":1,"method":"kept"`)
		kept := p.Expect(`"kept"`)
		puppet.Match(t, puppet.Outcome(t, say(t, other, `"id":1,"method":"again"`)), "still in flight")
		say(t, one, `"method":"notifications/cancelled","params":{"requestId":1}`)
		p.Expect(`"requestId":` + string(cancelled.ID))
		p.Reply(kept, `{"for":"other"}`)
		puppet.Match(t, puppet.Outcome(t, answer), `"id":1,"result":\{"for":"other"`)
	})
}
