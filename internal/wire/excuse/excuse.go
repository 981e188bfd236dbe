// Package excuse lets whoever sends an HTTP request say that a 401 is not about its
// credentials, before the transport below renews them or starts a login.
package excuse

import "context"

type key struct{}

// With has a request's 401 handed back to its sender whenever holds reports true.
func With(ctx context.Context, holds func() bool) context.Context {
	return context.WithValue(ctx, key{}, holds)
}

// Holds asks the sender of a request that has got a 401.
func Holds(ctx context.Context) bool {
	holds, ok := ctx.Value(key{}).(func() bool)
	return ok && holds()
}
