// Package skiplogin lets whoever sends an HTTP request say that a 401 is not about its
// credentials, before the transport below renews them or starts a login.
package skiplogin

import "context"

type key struct{}

// If has a request's 401 handed back to its sender whenever holds reports true.
func If(ctx context.Context, holds func(body []byte) bool) context.Context {
	return context.WithValue(ctx, key{}, holds)
}

// Always is If for a request that must never lead to a login.
func Always(ctx context.Context) context.Context {
	return If(ctx, func([]byte) bool { return true })
}

// Applies asks the sender of a request that has got a 401 with this body.
func Applies(ctx context.Context, body []byte) bool {
	holds, ok := ctx.Value(key{}).(func([]byte) bool)
	return ok && holds(body)
}
