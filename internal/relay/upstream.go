// Package relay has the one interface by which a request is served above the
// transports. A connection, a translator and a local server are each an
// Upstream, and a policy is a Middleware around one.
package relay

import (
	"context"
	"slices"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/mcpconn"
)

// Exchange is a message from a client, and where to send what belongs to it.
type Exchange = mcpconn.Exchange

// An Upstream serves a client's messages, from many goroutines at once.
type Upstream interface {
	// Exchange returns the answer to a request, which may hold a JSON-RPC error, or
	// else why there is none. When ctx ends, it cancels the request and returns soon.
	// For a notification or a response, the answer is nil.
	Exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error)
}

// Func is a function that is an Upstream.
type Func func(context.Context, Exchange) (*jsonrpc.Message, error)

// Exchange implements Upstream.
func (f Func) Exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) { return f(ctx, x) }

// A Middleware puts a policy in front of an Upstream. One Middleware wraps many
// Upstreams, as often as once a request, so it keeps its state outside the wrapping.
type Middleware func(next Upstream) Upstream

// Chain returns last behind the middleware, of which the first sees a message first. Nil ones are left out.
func Chain(last Upstream, middleware ...Middleware) Upstream {
	for _, wrap := range slices.Backward(middleware) {
		if wrap != nil {
			last = wrap(last)
		}
	}
	return last
}

// A Policy serves one message, with the help of the Upstream that is next.
type Policy func(ctx context.Context, x Exchange, next Upstream) (*jsonrpc.Message, error)

// OnMessages makes a Middleware of a policy that sees every message.
func OnMessages(serve Policy) Middleware {
	return func(next Upstream) Upstream {
		return Func(func(ctx context.Context, x Exchange) (*jsonrpc.Message, error) { return serve(ctx, x, next) })
	}
}

// OnRequests makes a Middleware of a policy that has no use for notifications and responses.
func OnRequests(serve Policy) Middleware {
	return OnMessages(func(ctx context.Context, x Exchange, next Upstream) (*jsonrpc.Message, error) {
		if !x.Request.IsRequest() {
			return next.Exchange(ctx, x)
		}
		return serve(ctx, x, next)
	})
}

// An Interceptor is middleware as mcpconn.Options takes it.
type Interceptor = func(life context.Context, conn *mcpconn.Conn, server mcpconn.ExchangeFunc) mcpconn.ExchangeFunc

// Around puts an Interceptor in front of another, which may be nil.
func Around(outer, inner Interceptor) Interceptor {
	if inner == nil {
		return outer
	}
	return func(life context.Context, conn *mcpconn.Conn, server mcpconn.ExchangeFunc) mcpconn.ExchangeFunc {
		return outer(life, conn, inner(life, conn, server))
	}
}

// Intercept makes an Interceptor of a Middleware.
func Intercept(middleware Middleware) Interceptor {
	return func(_ context.Context, _ *mcpconn.Conn, server mcpconn.ExchangeFunc) mcpconn.ExchangeFunc {
		return middleware(Func(server)).Exchange
	}
}

// Target lets a client or a bridge connect to an Upstream of the modern era, as to any server.
func Target(name string, u Upstream) mcpconn.Target {
	return mcpconn.InProcess{Name: name, Exchange: u.Exchange}
}

// Until returns a context with the values of ctx, which ends with ctx or with other and keeps the cause.
func Until(ctx, other context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func(cause error) {
		stop()
		cancel(cause)
	}
}
