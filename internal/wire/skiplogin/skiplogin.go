// Package skiplogin lets the sender of an HTTP request declare that a 401 response is not about its credentials. The transport then returns the
// response, and does not refresh the token or start a login.
package skiplogin

import "context"

type key struct{}

// If returns a context in which a 401 response goes back to the sender whenever holds reports true for its body.
func If(ctx context.Context, holds func(body []byte) bool) context.Context {
	return context.WithValue(ctx, key{}, holds)
}

// Always is If for a request that must never lead to a login.
func Always(ctx context.Context) context.Context {
	return If(ctx, func([]byte) bool { return true })
}

// Applies reports whether the sender wants a 401 response with this body returned without a login.
func Applies(ctx context.Context, body []byte) bool {
	holds, ok := ctx.Value(key{}).(func([]byte) bool)
	return ok && holds(body)
}
