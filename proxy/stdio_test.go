package proxy_test

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/proxy"
	"mcpq/test/puppet"
)

const initialize = `"id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}`

// A stdioRig is a host, the stdio face, and a legacy server.
type stdioRig struct {
	host, server *puppet.Peer
	input        io.Closer
	served       *wait.Attempt[string]
}

// newStdioRig has the host send initialize and then more, before the server has answered any of it.
func newStdioRig(t *testing.T, opts proxy.Options, more ...string) stdioRig {
	t.Helper()
	return newStdioRigGreeted(t, puppet.LegacyGreeting, opts, more...)
}

func newStdioRigGreeted(t *testing.T, serversGreeting string, opts proxy.Options, more ...string) stdioRig {
	t.Helper()
	server := puppet.NewServer(t)
	opts.Target = server.Target()
	in, hostOut := io.Pipe()
	hostIn, out := io.Pipe()
	t.Cleanup(func() { _ = hostOut.Close() })
	r := stdioRig{host: puppet.NewPeer(t, hostIn, hostOut), input: hostOut, served: wait.Start(func() (string, error) {
		defer out.Close() //nolint:errcheck // Closing a pipe cannot fail.
		return "ended", proxy.ServeStdio(t.Context(), opts, in, out)
	})}
	for _, members := range append([]string{initialize}, more...) {
		r.host.Send("%s", members)
	}
	r.server = server.Accept()
	greeting := r.server.Expect(`"id":0,"method":"initialize"`)
	r.server.ExpectNothing()
	r.server.Reply(greeting, serversGreeting)
	r.host.Expect(`"id":0,"result"`)
	return r
}

func TestPipedRequestsKeepTheirOrderAndOutlastTheInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newStdioRig(t, proxy.Options{}, `"id":1,"method":"first"`, `"method":"second"`, `"id":3,"method":"third"`)
		first := r.server.Expect("first")
		r.server.Expect("second")
		third := r.server.Expect("third")
		r.input.Close()
		time.Sleep(time.Hour)
		r.server.Reply(third, "3")
		r.host.Expect(`"id":3,"result":3`)
		r.server.Reply(first, "1")
		r.host.Expect(`"id":1,"result":1`)
		puppet.Match(t, puppet.Outcome(t, r.served), "^ended$")
	})
}

func TestARequestThatIsCancelledWhileItWaitsNeverRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newStdioRig(t, proxy.Options{},
			`"id":1,"method":"unwanted"`, `"method":"notifications/cancelled","params":{"requestId":1}`, `"id":2,"method":"wanted"`)
		r.server.Reply(r.server.Expect(`"wanted"`), "{}")
		r.host.Expect(`"id":2,"result"`)
		r.host.ExpectNothing()
	})
}

func TestQuestionsAreAnsweredForAHostWhoseInputHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newStdioRig(t, proxy.Options{}, `"id":1,"method":"tools/call"`)
		call := r.server.Expect("tools/call")
		r.server.Send(`"id":"before","method":"roots/list"`)
		r.host.Expect("before")
		r.input.Close()
		r.server.Expect(`"id":"before","error".*the client has gone`)
		r.server.Send(`"id":"after","method":"roots/list"`)
		r.server.Expect(`"id":"after","error".*the client has gone`)
		r.server.Reply(call, "{}")
		puppet.Match(t, puppet.Outcome(t, r.served), "^ended$")
	})
}

func TestATimeoutAnswersTheHostAndCancelsTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newStdioRig(t, proxy.Options{Timeout: time.Minute}, `"id":1,"method":"tools/call"`)
		r.server.Expect("tools/call")
		r.host.Expect(`"id":1,"error".*within 1m`)
		r.server.Expect(`notifications/cancelled.*"requestId":1`)
	})
}
