package mcpconn_test

import (
	"context"
	"fmt"
	"testing"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay/caller"
	"mcpq/mcpconn"
	"mcpq/test/puppet"
	"mcpq/test/rig"
)

// connect begins to connect, and has the connection closed when the test ends.
func connect(t *testing.T, server *puppet.Server, opts mcpconn.Options) *wait.Attempt[*mcpconn.Conn] {
	attempt := wait.Start(func() (*mcpconn.Conn, error) { return mcpconn.Connect(t.Context(), server.Target(), opts) })
	t.Cleanup(func() {
		if conn, err := attempt.Wait(context.Background()); err == nil {
			conn.Close()
		}
	})
	return attempt
}

func connectLegacy(t *testing.T, opts mcpconn.Options) (*mcpconn.Conn, *puppet.Server, *puppet.Peer) {
	t.Helper()
	server := puppet.NewServer(t)
	connecting := connect(t, server, opts)
	peer := server.AcceptLegacy()
	return rig.Must(connecting.Wait(t.Context()))(t), server, peer
}

// A call is a tool call under way, and what has come for it.
type call struct {
	*wait.Attempt[*mcpconn.Message]
	related chan *mcpconn.Message
}

// startCall uses the id and the progress token 1, as every client of a shared connection may.
func startCall(ctx context.Context, conn *mcpconn.Conn, owner string) call {
	related := make(chan *mcpconn.Message, 16)
	params := fmt.Appendf(nil, `{"name":%q,"_meta":{"progressToken":1}}`, owner)
	return call{related: related, Attempt: wait.Start(func() (*mcpconn.Message, error) {
		return conn.Exchange(ctx, mcpconn.Exchange{
			Request: mcpconn.NewRequest(mcpconn.Value("1"), "tools/call", params), Origin: caller.From(caller.Caller{}, owner),
			Related: func(m *mcpconn.Message) { related <- m },
		})
	})}
}
