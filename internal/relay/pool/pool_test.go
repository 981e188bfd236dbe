package pool

import (
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"mcpq/test/puppet"
	"mcpq/test/rig"
)

func newPool(t *testing.T) (*Pool, *puppet.Server) {
	server := puppet.NewServer(t)
	p := New(Options{Target: server.Target(), Log: slog.New(slog.DiscardHandler), OnLost: func() {}})
	t.Cleanup(p.Close)
	return p, server
}

func TestHostsOfBothErasShareAServerThatSpeaksOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, server := newPool(t)
		modern, legacy := p.Shared(Modern, nil), p.Shared(Legacy, nil)
		server.AcceptLegacy()
		if rig.Must(modern.Wait(t.Context()))(t) != rig.Must(legacy.Wait(t.Context()))(t) {
			t.Error("each era has a connection of its own")
		}
	})
}

func TestAFailureToConnectIsRepeatedBeforeThereIsAnotherTry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, server := newPool(t)
		failed := p.Shared(Modern, nil)
		peer := server.Accept()
		peer.Fail(peer.Expect("server/discover"), -32601)
		peer.Fail(peer.Expect("initialize"), -32601)
		puppet.Match(t, puppet.Outcome(t, failed.Attempt), "refused to start a session")
		if p.Shared(Modern, nil) != failed {
			t.Error("it tried again at once")
		}
		time.Sleep(2 * failureCacheTime)
		next := p.Shared(Modern, nil)
		server.AcceptLegacy()
		rig.Must(next.Wait(t.Context()))(t)
	})
}

func TestAClosedPoolOpensNothing(t *testing.T) {
	p, _ := newPool(t)
	p.Close()
	puppet.Match(t, fmt.Sprint(p.Check(t.Context())), "shutting down")
}
