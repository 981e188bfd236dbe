// Package gate enforces rules. Its middleware looks up the item that a request names, asks package policy for a verdict, and forwards or refuses
// the request. No other middleware enforces rules. A bridge has a Gate for its flags and callers, and each config entry has one for its own rules.
package gate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/policy"
	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/mcpconn"
)

var errNoOrigin = errors.New("the request was refused because it does not identify its caller; this is a bug in mcpq")

// Options describe the server behind a Gate.
type Options struct {
	// Names are the names by which a rule's AllowServers may refer to the server. For a group, rules name the members instead.
	Names   []string
	IsGroup bool
	// ForCallers adds each caller's own rule. PassRoots then lets the callers' roots reach the server.
	ForCallers, PassRoots bool
	// Warn, if set, is called once for each glob or member name in a rule that matches nothing.
	Warn func(string)
}

// A Gate applies rules to the messages for one server or group. It is safe for concurrent use.
type Gate struct {
	opts  Options
	rules atomic.Pointer[policy.Rules]
	// replaced is signalled when the rules are replaced.
	replaced wait.Signal
	links    linkedResources
	// accounted is the set of globs and member names that need no warning, because they have matched or were already reported.
	accounted sync.Map
}

// New returns a Gate with the rules that apply to every caller.
func New(opts Options, rules policy.Rules) *Gate {
	g := &Gate{opts: opts}
	g.rules.Store(&rules)
	return g
}

// Replace swaps in new rules. Clients of the connections that the gate intercepts are notified of the lists that changed.
func (g *Gate) Replace(rules policy.Rules) {
	g.rules.Store(&rules)
	g.replaced.Broadcast()
}

// Intercept is the gate as a relay.Interceptor.
func (g *Gate) Intercept(life context.Context, conn *mcpconn.Conn, server mcpconn.ExchangeFunc) mcpconn.ExchangeFunc {
	go g.announceChanges(life, conn, g.rules.Load())
	return g.Middleware(func(context.Context, relay.Exchange) (catalog.Catalog, error) { return catalog.Of(conn), nil })(relay.Func(server)).Exchange
}

func (g *Gate) announceChanges(life context.Context, conn *mcpconn.Conn, announced *policy.Rules) {
	for g.replaced.Until(life, func() bool { return g.rules.Load() != announced }) == nil {
		now := g.rules.Load()
		conn.Announce(announced.Changes(*now)...)
		announced = now
	}
}

// Middleware returns the gate as middleware for the server whose catalog offers returns. It checks every
// message, not only requests, because a server might run a call that is sent as a notification.
func (g *Gate) Middleware(offers catalog.Source) relay.Middleware {
	return relay.OnMessages(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		if !x.Origin.IsSet() {
			return nil, fault.NotRun(errNoOrigin)
		}
		rules := slices.Concat(g.rulesFor(x.Origin.Caller), x.Origin.Narrowing)
		if len(rules) == 0 && !mcp.IsStream(x.Request.Method) { // Streams are always watched, since rules may be added while one is open.
			return next.Exchange(ctx, x)
		}
		p := passage{Gate: g, x: x, next: next, offers: offers, rules: rules}
		return p.serve(ctx)
	})
}

// rulesFor returns the gate's own rules, and after them the caller's.
func (g *Gate) rulesFor(c caller.Caller) policy.Rules {
	rules := *g.rules.Load()
	if g.opts.ForCallers && (c.IsKnown() || c.Access != nil) {
		return append(slices.Clip(rules), c.Rule().ForCaller(g.opts.PassRoots))
	}
	return rules
}

// Changes returns the list_changed notification methods to send to a caller whose access has changed from before to after.
func (g *Gate) Changes(before, after caller.Caller) []string {
	return g.rulesFor(before).Changes(g.rulesFor(after))
}
