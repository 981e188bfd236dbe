// Package relay defines Upstream, the interface that serves a request above the transport layer, and Middleware,
// which wraps one. Connections, translators and local servers are all Upstreams. This package holds only those
// types and their shared helpers; the middleware and the translators are in its subpackages.
package relay

import (
	"context"
	"slices"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/mcpconn"
)

// Exchange is a message from a client, with callbacks for the messages that relate to it, such as progress and questions.
type Exchange = mcpconn.Exchange

// An Upstream serves a client's messages, from many goroutines at once.
type Upstream interface {
	// Exchange returns the response to a request, which may hold a JSON-RPC error. It returns a Go error if no response was obtained.
	// When ctx ends, it cancels the request and returns promptly. For a notification or a response, it returns a nil message.
	Exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error)
}

// Func is a function that is an Upstream.
type Func func(context.Context, Exchange) (*jsonrpc.Message, error)

// Exchange implements Upstream.
func (f Func) Exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error) { return f(ctx, x) }

// A Middleware wraps an Upstream to add behaviour. It may be applied many times, even once per request, so it
// must keep any lasting state outside the Upstream that it returns.
type Middleware func(next Upstream) Upstream

// Chain wraps last in the given middleware. The first middleware sees each message first. Nil entries are skipped.
func Chain(last Upstream, middleware ...Middleware) Upstream {
	for _, wrap := range slices.Backward(middleware) {
		if wrap != nil {
			last = wrap(last)
		}
	}
	return last
}

// A Policy is the body of a middleware: it handles one message, and may forward it to next.
type Policy func(ctx context.Context, x Exchange, next Upstream) (*jsonrpc.Message, error)

// OnMessages returns a Middleware that calls serve for every message.
func OnMessages(serve Policy) Middleware {
	return func(next Upstream) Upstream {
		return Func(func(ctx context.Context, x Exchange) (*jsonrpc.Message, error) { return serve(ctx, x, next) })
	}
}

// OnRequests returns a Middleware that calls serve for requests, and forwards notifications and responses unchanged.
func OnRequests(serve Policy) Middleware {
	return OnMessages(func(ctx context.Context, x Exchange, next Upstream) (*jsonrpc.Message, error) {
		if !x.Request.IsRequest() {
			return next.Exchange(ctx, x)
		}
		return serve(ctx, x, next)
	})
}

// An Interceptor is middleware in the form that mcpconn.Options expects.
type Interceptor = func(life context.Context, conn *mcpconn.Conn, server mcpconn.ExchangeFunc) mcpconn.ExchangeFunc

// Around chains two Interceptors so that outer sees each message first. The inner one may be nil.
func Around(outer, inner Interceptor) Interceptor {
	if inner == nil {
		return outer
	}
	return func(life context.Context, conn *mcpconn.Conn, server mcpconn.ExchangeFunc) mcpconn.ExchangeFunc {
		return outer(life, conn, inner(life, conn, server))
	}
}

// Intercept converts a Middleware to an Interceptor.
func Intercept(middleware Middleware) Interceptor {
	return func(_ context.Context, _ *mcpconn.Conn, server mcpconn.ExchangeFunc) mcpconn.ExchangeFunc {
		return middleware(Func(server)).Exchange
	}
}

// Target wraps a modern-era Upstream so that a client or a bridge can connect to it like any other server.
func Target(name string, u Upstream) mcpconn.Target {
	return mcpconn.InProcess{Name: name, Exchange: u.Exchange}
}

// Until returns a child of ctx that is also cancelled, with the same cause, when other ends.
func Until(ctx, other context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func(cause error) {
		stop()
		cancel(cause)
	}
}
