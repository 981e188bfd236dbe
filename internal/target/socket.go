package target

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/store/background"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/sendonce"
	"mcpq/mcpconn"
	"mcpq/proxy"
)

// This file connects a route to a server that runs in a background session. The socket carries plain MCP for that one server, and the caller's
// identity. It never carries a rule for the session to enforce.

// Keeping finds and starts the sessions that keep servers.
type Keeping interface {
	// Keep returns the session that keeps a server running until it has been idle for the given time. It starts the session if necessary.
	Keep(ctx context.Context, o *Opener, l Leaf, idle time.Duration) (background.Slot, *background.Record, error)
	// State returns the state of a kept server, without starting it.
	State(o *Opener, l Leaf) RunState
}

// stateOf returns the state of a server in a session, or the zero RunState for any other server.
func (o *Opener) stateOf(p *Plan) RunState {
	switch {
	case p.Held != nil:
		return p.Held.RunState
	case p.IsKept() && o.Keeping != nil:
		return o.Keeping.State(o, p.Leaf)
	default:
		return RunState{}
	}
}

// A keeper connects a route to the session of its kept server, and finds or starts a new session if that one has ended. It
// is safe for concurrent use.
type keeper struct {
	route  *Route
	latest atomic.Pointer[background.Record]
}

// noteSession warns if the session's server has restarted and, in verbose mode, says where its stderr is. The user cannot
// see either from this process.
func (o *Opener) noteSession(slot background.Slot, session *background.Record, server string) {
	if slot.TakeRestart() {
		o.Streams.Say("mcpq: warning: " + server + " was restarted, and has lost its state")
	}
	if o.Verbose {
		o.Streams.Say(fmt.Sprintf("mcpq: %s runs in the background; for its stderr, run: mcpq session logs %s", server, session.Name))
	}
}

// useEra selects the server's own era unless the user has chosen a protocol, so that no translation is needed.
func (r *Route) useEra(revision string) {
	if cmp.Or(r.Options.Protocol, mcpconn.ProtocolAuto) == mcpconn.ProtocolAuto && mcp.IsLegacy(revision) {
		r.Options.Protocol = mcpconn.ProtocolLegacy
	}
}

func (r *Route) targetHeld(held *Held) {
	r.Session = held.session
	r.useEra(held.session.Protocol)
	r.targetSocket(held.Key, held.session.Dial, func() *background.Record { return held.session })
}

// keep points an open route at the session that keeps its server.
func (r *Route) keep() {
	r.keeper = &keeper{route: r}
	r.targetSocket(RootKey, r.keeper.dial, r.keeper.latest.Load)
}

func (r *Route) targetSocket(key string, dial func(context.Context) (net.Conn, error), session func() *background.Record) {
	transport := newTransport(func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) })
	r.onClose(transport.CloseIdleConnections)
	r.Target = mcpconn.Endpoint{
		Name: r.String(), URL: &url.URL{Scheme: "http", Host: "localhost", Path: background.ServerPath(key) + proxy.Path},
		Transport: mcpconn.TransportHTTP, NoCookies: true, IsSession: true,
		RoundTripper: &background.RedactionTransport{Base: sendonce.Transport{Base: transport}, Known: &r.opener.Streams.Secrets},
	}
	r.Options.Intercept = relay.Around(r.Options.Intercept, relay.Intercept(relay.OnRequests(acrossSocket)))
	if onStray := r.Options.OnStray; onStray != nil {
		r.Options.Intercept = relay.Around(r.Options.Intercept, relay.Intercept(askingForStrays(session, key, onStray)))
	}
}

// acrossSocket adds the request's Origin as a header, and converts errors that the session itself produced back into a fault.Failure.
func acrossSocket(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
	header := http.Header{caller.Header: {x.Origin.Encode()}}
	maps.Copy(header, x.Header)
	x.Header = header
	answer, err := next.Exchange(ctx, x)
	if err != nil || answer.Error == nil {
		return answer, err
	}
	rpc := jsonrpc.DecodeError(answer.Error)
	if failure := rpc.Relayed(); failure != nil {
		failure.NotRun = rpc.SaysNotRun()
		return nil, failure
	}
	return answer, nil
}

func (k *keeper) dial(ctx context.Context) (net.Conn, error) {
	if session := k.latest.Load(); session != nil {
		if conn, err := session.Dial(ctx); err == nil {
			return conn, nil
		}
	}
	session, err := k.find(ctx)
	if err != nil {
		return nil, fault.NotRun(fault.Describe(err))
	}
	return session.Dial(ctx)
}

func (k *keeper) find(ctx context.Context) (*background.Record, error) {
	r := k.route
	slot, session, err := r.opener.Keeping.Keep(ctx, r.opener, r.Leaf, *r.Keep)
	if err == nil {
		r.opener.noteSession(slot, session, r.String())
		k.latest.Store(session)
	}
	return session, err
}

// IsRelayed reports whether requests pass through mcpq's own relay, which may report its failures as JSON-RPC errors.
func (r *Route) IsRelayed() bool { return r.needsNoConnection() || r.keeper != nil }

// Wake starts a server that runs in a session. Connecting would start it too, but would give a less precise error on failure.
func (r *Route) Wake(ctx context.Context) (err error) {
	var revision string
	switch held := r.source.Current().Held; {
	case r.keeper != nil:
		if r.Session, err = r.keeper.find(ctx); err == nil {
			revision = r.Session.Protocol
		}
	case held != nil && held.Key != RootKey: // A session starts a group's members only when they are needed.
		revision, err = held.session.Wake(ctx, held.Key)
	}
	r.useEra(revision)
	return err
}
