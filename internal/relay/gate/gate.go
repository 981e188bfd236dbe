// Package gate enforces rules. It is the one middleware that finds out what a request names, asks package policy, and
// forwards the request or refuses it. A bridge has a Gate for its flags and its callers, and each entry has one for its own rules.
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

var errNoOrigin = errors.New("the request does not say whose it is, so it is refused; this is a bug in mcpq")

// Options describe the server behind a Gate.
type Options struct {
	// Names are what a rule may call the server. In a group, rules name the members instead.
	Names   []string
	IsGroup bool
	// ForCallers adds each caller's own rule. PassRoots then lets the callers' roots reach the server.
	ForCallers, PassRoots bool
	// Warn, if set, hears once of each glob and each member in a rule that matches nothing.
	Warn func(string)
}

// A Gate is safe for concurrent use.
type Gate struct {
	opts  Options
	rules atomic.Pointer[policy.Rules]
	// replaced tells of new rules.
	replaced wait.Signal
	links    linkedResources
	// accounted has as its keys the globs and members that have matched, or have been warned of.
	accounted sync.Map
}

// New returns a Gate with the rules that hold for everybody.
func New(opts Options, rules policy.Rules) *Gate {
	g := &Gate{opts: opts}
	g.rules.Store(&rules)
	return g
}

// Replace has other rules hold from now on. The clients of the connections that the gate intercepts are told which lists have changed.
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

// Middleware returns the gate in front of the server that has this catalog. It looks
// at every message, because a server might run a call that comes as a notification.
func (g *Gate) Middleware(offers catalog.Source) relay.Middleware {
	return relay.OnMessages(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		if !x.Origin.IsSet() {
			return nil, fault.NotRun(errNoOrigin)
		}
		rules := slices.Concat(g.rulesFor(x.Origin.Caller), x.Origin.Narrowing)
		if len(rules) == 0 && !mcp.IsStream(x.Request.Method) { // A stream may outlast the lack of rules.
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

// Changes returns the notifications that tell a caller of the lists that an edit to its access has changed.
func (g *Gate) Changes(before, after caller.Caller) []string {
	return g.rulesFor(before).Changes(g.rulesFor(after))
}
