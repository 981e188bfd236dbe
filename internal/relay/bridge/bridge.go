// Package bridge is the part of a bridge that does not depend on the transport. It builds the middleware chain
// and picks the Upstream for each host. The stdio and HTTP front ends are in package proxy.
package bridge

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/policy"
	"mcpq/internal/relay"
	"mcpq/internal/relay/access"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/relay/gate"
	"mcpq/internal/relay/ledger"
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
	// SharesLegacy makes all legacy sessions share one connection. Otherwise each gets its own.
	SharesLegacy bool
	// Name is the server's name in the access log. For a group, an entry has the member's name instead where that is known.
	Name string
	// Record, if set, is called concurrently with each request that has ended.
	Record func(access.Entry)

	// Gate configures the bridge's gate, and Rules are the rules that it applies to every caller.
	Gate     gate.Options
	Rules    policy.Rules
	OnDemand bool
	Timeout  time.Duration
	Failures middleware.Failures
}

// Bridge offers one server to hosts. It is safe for concurrent use.
type Bridge struct {
	opts Options
	pool *pool.Pool
	gate *gate.Gate
	// Ledger tracks the running work of all hosts.
	Ledger *ledger.Ledger
	end    context.CancelFunc
	// chain is the middleware for requests that do not come through a Host.
	chain []relay.Middleware

	followers followers
	reads     middleware.SharedReads
	losses    atomic.Int64
}

// New returns a Bridge, which starts nothing until it is used. The caller must Close it.
func New(opts Options) *Bridge {
	b := new(Bridge)
	opts.OnLost = func() {
		b.losses.Add(1)
		b.reads.Invalidate()
	}
	b.opts, b.pool, b.reads.Watch = opts, pool.New(opts.Options), b.watchResource
	var life context.Context
	life, b.end = context.WithCancel(context.Background())
	b.gate, b.Ledger = gate.New(opts.Gate, opts.Rules), ledger.New(life)
	b.chain = b.newChain("", relay.Func(b.toShared), func(ctx context.Context, _ relay.Exchange) (catalog.Catalog, error) { return catalogOf(b.Shared(ctx)) })
	if b.Ledger.KeepsCallersApart = opts.Gate.ForCallers; opts.Gate.ForCallers {
		go b.followCallers(life)
	}
	return b
}

// newChain returns the middleware for one connection. The ledger knows the connection by the given name and
// sends its own requests to server. The offers function returns the connection's catalog.
func (b *Bridge) newChain(connection string, server relay.Upstream, offers catalog.Source) []relay.Middleware {
	chain := []relay.Middleware{
		b.opts.Failures.Middleware(),
		middleware.TearDown(),
		b.Ledger.Middleware(connection, server),
		middleware.Timeout(b.opts.Timeout),
		ondemand.Middleware(b.opts.OnDemand),
	}
	if b.opts.Gate.IsGroup && !b.opts.OnDemand {
		chain = append(chain, middleware.ViewCalls(offers))
	}
	if chain = append(chain, b.gate.Middleware(offers)); b.opts.Gate.ForCallers {
		chain = append(chain, middleware.PrivateToCallers())
	}
	if b.opts.OneConnection {
		chain = append(chain, b.reads.Middleware())
	}
	return chain
}

func catalogOf(server *pool.Opened, err error) (catalog.Catalog, error) {
	if err != nil {
		return nil, err
	}
	return catalog.Of(server.Conn), nil
}

func (b *Bridge) toShared(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	server, err := b.Shared(ctx)
	if err != nil {
		return nil, err
	}
	return server.Modern.Exchange(ctx, x)
}

// Close ends every connection, and waits for the children to be gone.
func (b *Bridge) Close() {
	b.end()
	b.pool.Close()
	b.reads.Invalidate()
}

// Losses counts the children that have exited and the sessions that were lost.
func (b *Bridge) Losses() int64 { return b.losses.Load() }

// Check is the health check: it fails unless the server is alive.
func (b *Bridge) Check(ctx context.Context) error { return b.pool.Check(ctx) }

// Shared returns the connection that modern hosts share, and opens it if necessary.
func (b *Bridge) Shared(ctx context.Context) (*pool.Opened, error) {
	server, err := b.pool.Shared(pool.Modern, nil).Wait(ctx)
	return server, fault.NotRun(err)
}

// Serve passes a message through the middleware chain to the Upstream to, which must lead to the Shared
// connection. It returns the response, or nil if the host cancelled the request or the message needs no response.
func (b *Bridge) Serve(ctx context.Context, x relay.Exchange, to relay.Upstream) *jsonrpc.Message {
	return b.serve(ctx, x, relay.Chain(to, b.chain...))
}

func (b *Bridge) serve(ctx context.Context, x relay.Exchange, chain relay.Upstream) (answer *jsonrpc.Message) {
	if b.opts.Record != nil && !x.Request.IsResponse() {
		var end func(*jsonrpc.Message)
		ctx, end = b.beginRecord(ctx, x.Origin.Who(), x.Request)
		defer func() { end(answer) }()
	}
	answer, err := chain.Exchange(ctx, x)
	if _, cancelled := errors.AsType[mcpconn.Cancellation](context.Cause(ctx)); cancelled {
		return nil
	}
	if err != nil { // Only for non-requests: the chain turns a request's error into a response.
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
	_ = server.Listen(ctx, mcpconn.Listener{Filter: filter, Changed: changed}) // The cached result is dropped however this ends.
}
