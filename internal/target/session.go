package target

// This file leads a route to a background session.

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/store/background"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/mcpconn"
	"mcpq/proxy"
)

// A KeepFunc returns the session that keeps a server, and starts it if need be.
type KeepFunc func(context.Context, *Opener, *Plan) (background.Slot, *background.Record, error)

// A keeper finds a route's session again whenever that has ended. It is safe for concurrent use.
type keeper struct {
	route  *Route
	latest atomic.Pointer[background.Record]
}

func (o *Opener) openSession(r *Route) error {
	name := strings.TrimPrefix(r.Alias, SessionPrefix)
	slot, err := background.Named(name)
	if err != nil {
		return err
	}
	record, err := slot.Running()
	if record == nil {
		return cmp.Or(err, fault.Connection.Errorf("session %q is not running; start it with: mcpq session start %s SERVER", name, name))
	}
	o.warnOfRestart(slot, "the server of session "+name)
	if r.Env != nil || r.Headers != nil {
		o.Streams.Warn(`--env and --header do not reach a running session; give them to "mcpq session start"`)
	}
	r.adopt(record)
	r.leadToSession(r.Alias, func(ctx context.Context) (net.Conn, error) { return dialSession(ctx, record) })
	return nil
}

func (o *Opener) warnOfRestart(slot background.Slot, server string) {
	if slot.TakeRestart() {
		o.Streams.Say("mcpq: warning: " + server + " was restarted, and has lost its state")
	}
}

func (r *Route) adopt(session *background.Record) {
	r.Session = session
	// In the server's own era, nothing needs translating.
	if cmp.Or(r.Options.Protocol, mcpconn.ProtocolAuto) == mcpconn.ProtocolAuto && mcp.IsLegacy(session.Protocol) {
		r.Options.Protocol = mcpconn.ProtocolLegacy
	}
}

func dialSession(ctx context.Context, session *background.Record) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", session.Socket)
}

func (r *Route) leadToSession(name string, dial func(context.Context) (net.Conn, error)) {
	transport, closeRest := newTransport(func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }), r.close
	r.Target = mcpconn.Endpoint{
		Name: name, URL: &url.URL{Scheme: "http", Host: "localhost", Path: proxy.Path},
		Transport: mcpconn.TransportHTTP, RoundTripper: transport, NoCookies: true, IsSession: true,
	}
	r.Options.Intercept = relay.Around(r.Options.Intercept, relay.Intercept(relay.OnRequests(acrossSocket)))
	r.close = func() {
		transport.CloseIdleConnections()
		closeRest()
	}
}

// keep has a route that is open lead to the session that keeps its server. The entry's rules stay here.
func (r *Route) keep() {
	r.keeper = &keeper{route: r}
	r.leadToSession(r.String(), r.keeper.dial)
}

func (k *keeper) dial(ctx context.Context) (net.Conn, error) {
	if session := k.latest.Load(); session != nil {
		if conn, err := dialSession(ctx, session); err == nil {
			return conn, nil
		}
	}
	session, err := k.find(ctx)
	if err != nil {
		return nil, err
	}
	return dialSession(ctx, session)
}

func (k *keeper) find(ctx context.Context) (*background.Record, error) {
	o := k.route.opener
	slot, session, err := o.Keep(ctx, o, k.route.Plan)
	if err == nil {
		o.warnOfRestart(slot, k.route.String())
		k.latest.Store(session)
	}
	return session, err
}

// IsRelayed reports whether there is a bridge of mcpq's own on the way to the server.
func (r *Route) IsRelayed() bool { return r.Alias != "" || r.keeper != nil }

// Wake starts the session of a server that is kept. Connecting would too, but could not then say as well why that failed.
func (r *Route) Wake(ctx context.Context) error {
	if r.keeper == nil {
		return nil
	}
	session, err := r.keeper.find(ctx)
	if err == nil {
		r.adopt(session)
	}
	return err
}

// acrossSocket tells a session whose request it is, and turns the session's own failures back into what they were.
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
