// Package bridge is what the two faces of package proxy have in common: the
// chain of middleware, and the choice of an Upstream for each host behind it.
package bridge

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"mcpq/internal/relay"
	"mcpq/internal/relay/access"
	"mcpq/internal/relay/middleware"
	"mcpq/internal/relay/ondemand"
	"mcpq/internal/relay/pool"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/mcpconn"
)

// Options say which server to offer, and under which policies.
type Options struct {
	pool.Options
	// SharesLegacy puts legacy sessions on one connection, where each would have its own.
	SharesLegacy bool
	// Name is what callers' rules and the record call the server. In a group, they name its members.
	Name    string
	IsGroup bool
	// Record, if set, is called concurrently with each request that has ended.
	Record func(access.Entry)

	Tools              middleware.ToolFilter
	ReadOnly, OnDemand bool
	Timeout            time.Duration
	Failures           middleware.Failures
}

// Bridge offers one server to hosts. It is safe for concurrent use.
type Bridge struct {
	opts Options
	pool *pool.Pool
	// outer and inner are what all chains share, and chain is that of the requests that have no Host.
	outer, inner, chain []relay.Middleware

	reads  middleware.SharedReads
	losses atomic.Int64
}

// New returns a Bridge, which starts nothing until it is used. The caller must Close it.
func New(opts Options) *Bridge {
	b := new(Bridge)
	opts.OnLost = func() {
		b.losses.Add(1)
		b.reads.Invalidate()
	}
	b.opts, b.pool, b.reads.Watch = opts, pool.New(opts.Options), b.watchResource
	b.outer = []relay.Middleware{
		opts.Failures.Middleware(),
		middleware.TearDown(),
		middleware.Timeout(opts.Timeout),
		middleware.PrivateToCallers(),
		middleware.CallersServers(opts.Name, opts.IsGroup),
		ondemand.Middleware(opts.OnDemand),
	}
	b.inner = []relay.Middleware{
		middleware.CallersTools(opts.Tools.Warn),
		opts.Tools.Middleware(),
		middleware.TaskOwners(),
	}
	if opts.OneConnection { // Its callers are all the same person.
		b.inner = append(b.inner, middleware.OneOwner(), b.reads.Middleware())
	}
	b.chain = b.newChain()
	return b
}

// newChain returns a chain for the requests to one server. A host may have a server of its own, with other tools.
func (b *Bridge) newChain() []relay.Middleware {
	return slices.Concat(b.outer, []relay.Middleware{middleware.ReadOnlyOnOneServer(b.opts.ReadOnly)}, b.inner)
}

// Close ends every connection, and waits for the children to be gone.
func (b *Bridge) Close() {
	b.pool.Close()
	b.reads.Invalidate()
}

// Losses counts the children that have exited and the sessions that were lost.
func (b *Bridge) Losses() int64 { return b.losses.Load() }

// Check asks the server for a sign of life.
func (b *Bridge) Check(ctx context.Context) error { return b.pool.Check(ctx) }

// Shared returns the server of modern hosts, and opens the connection if need be.
func (b *Bridge) Shared(ctx context.Context) (*pool.Server, error) {
	return b.pool.Shared(pool.Modern, nil).Wait(ctx)
}

// Serve passes a message through the chain to an Upstream that leads to the Shared server. It
// returns a request's one answer, and nil if the host cancelled it or the message needs none.
func (b *Bridge) Serve(ctx context.Context, x relay.Exchange, to relay.Upstream) *jsonrpc.Message {
	return b.serve(ctx, x, relay.Chain(to, b.chain...))
}

func (b *Bridge) serve(ctx context.Context, x relay.Exchange, chain relay.Upstream) (answer *jsonrpc.Message) {
	if b.opts.Record != nil && !x.Request.IsResponse() {
		var end func(*jsonrpc.Message)
		ctx, end = b.beginRecord(ctx, x.Request)
		defer func() { end(answer) }()
	}
	answer, err := chain.Exchange(ctx, x)
	if _, cancelled := errors.AsType[mcpconn.Cancellation](context.Cause(ctx)); cancelled {
		return nil
	}
	if err != nil { // The chain has turned a request's error into its answer.
		b.opts.Log.Debug("dropped a message from the host", "method", x.Request.Method, "error", err)
	}
	return answer
}

func (b *Bridge) watchResource(ctx context.Context, uri string, changed func(*jsonrpc.Message)) {
	server, err := b.Shared(ctx)
	if err != nil {
		return
	}
	filter := mcp.Filter{URIs: []string{uri}}.Within(server.Server().Capabilities)
	if filter.Empty() {
		<-ctx.Done()
		return
	}
	_ = server.Listen(ctx, mcpconn.Listener{Filter: filter, Changed: changed}) // However it ends, the result is no longer kept.
}
