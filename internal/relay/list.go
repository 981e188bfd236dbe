package relay

import (
	"context"
	"crypto/rand"
	"iter"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

type soughtKey struct{}

// Seeking marks a list request as made for the sake of one item that is about to be used.
// A group then asks only the member whose item that is, and does not go by a stored list.
func Seeking(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, soughtKey{}, name)
}

// Sought returns the name that was given to Seeking, if any was.
func Sought(ctx context.Context) string {
	name, _ := ctx.Value(soughtKey{}).(string) // Without one, the whole list is wanted.
	return name
}

// Aside makes a request of a middleware's own in the course of x, in the same era, and returns its result.
func Aside(ctx context.Context, next Upstream, x Exchange, method string, params rawjson.Value) (rawjson.Value, error) {
	for _, key := range []string{mcp.MetaVersion, mcp.MetaClientInfo, mcp.MetaCapabilities} {
		params = params.WithPath(x.Request.Params.Get(mcp.Meta, key), mcp.Meta, key)
	}
	x.Request = jsonrpc.NewRequest(rawjson.Quote("mcpq-"+rand.Text()), method, params)
	answer, err := next.Exchange(ctx, x)
	if err != nil {
		return nil, err
	}
	return answer.Outcome()
}

// Items yields a list that next offers to the client of x, and last of all any failure.
func Items(ctx context.Context, next Upstream, x Exchange, list mcp.List) iter.Seq2[rawjson.Value, error] {
	const maxPages = 10000
	return func(yield func(rawjson.Value, error) bool) {
		var cursor rawjson.Value
		for seen := map[string]bool{}; !seen[string(cursor)] && len(seen) < maxPages; {
			seen[string(cursor)] = true
			page, err := Aside(ctx, next, x, list.Method, rawjson.NewObject().With("cursor", cursor))
			if err != nil {
				yield(nil, err)
				return
			}
			for item := range page.Get(list.Member).Elements() {
				if !yield(item, nil) {
					return
				}
			}
			if cursor = page.Get("nextCursor"); mcp.IsLastPage(cursor, seen[string(cursor)], mcp.IsModern(x.Request)) {
				return
			}
		}
		yield(nil, fault.Protocol.Errorf("the server's list of %s has no end", list.Name))
	}
}

// FindTool returns the definition of a tool that next offers, or nil.
func FindTool(ctx context.Context, next Upstream, x Exchange, name string) (rawjson.Value, error) {
	for tool, err := range Items(ctx, next, x, mcp.Tools()) {
		if err != nil || tool.Get("name").Is(name) {
			return tool, err
		}
	}
	return nil, nil
}
