package relay

import (
	"context"
	"crypto/rand"
	"iter"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

type soughtKey struct{}

type sought struct {
	name       string
	isForGuard bool
}

// Seeking marks a list request as made for the sake of one item that is about to be used.
// A group then asks only the member whose item that is, and does not go by a stored list.
func Seeking(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, soughtKey{}, sought{name: name})
}

// Guarding is Seeking where the item's definition decides whether it may be used.
// A group then does not go by what the running member has listed earlier, either.
func Guarding(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, soughtKey{}, sought{name: name, isForGuard: true})
}

// Sought returns the name that was given to Seeking or Guarding, if any was.
func Sought(ctx context.Context) string { return soughtIn(ctx).name }

// IsGuarding reports whether a list request is marked by Guarding.
func IsGuarding(ctx context.Context) bool { return soughtIn(ctx).isForGuard }

func soughtIn(ctx context.Context) sought {
	s, _ := ctx.Value(soughtKey{}).(sought) // Without one, the whole list is wanted.
	return s
}

type gapsKey struct{}

// MindingGaps has a listing tell note, on the goroutine that asks for it, of each server that it goes without.
func MindingGaps(ctx context.Context, note func(reason string)) context.Context {
	return context.WithValue(ctx, gapsKey{}, note)
}

// NoteGap calls what was given to MindingGaps, if anything was.
func NoteGap(ctx context.Context, reason string) {
	if note, ok := ctx.Value(gapsKey{}).(func(string)); ok {
		note(reason)
	}
}

// Aside makes a request of a middleware's own in the course of x, in the same era, and returns its result.
func Aside(ctx context.Context, next Upstream, x Exchange, method string, params rawjson.Value) (rawjson.Value, error) {
	for _, key := range []string{mcp.MetaVersion, mcp.MetaClientInfo, mcp.MetaCapabilities} {
		params = params.WithPath(x.Request.Params.Get(mcp.Meta, key), mcp.Meta, key)
	}
	x.Request, x.Header = jsonrpc.NewRequest(rawjson.Quote("mcpq-"+rand.Text()), method, params), nil
	answer, err := next.Exchange(ctx, x)
	if err != nil {
		return nil, err
	}
	return answer.Outcome()
}

// Items yields a list that next offers to the client of x, and last of all any failure.
func Items(ctx context.Context, next Upstream, x Exchange, list mcp.List) iter.Seq2[rawjson.Value, error] {
	return func(yield func(rawjson.Value, error) bool) {
		pager := mcp.Pager{List: list, Modern: mcp.IsModern(x.Request)}
		for params := rawjson.NewObject(); params != nil; {
			page, err := Aside(ctx, next, x, list.Method, params)
			known := len(pager.Items)
			if err == nil {
				params, err = pager.Add(page)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, item := range pager.Items[known:] {
				if !yield(item, nil) {
					return
				}
			}
		}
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
