package catalog

import (
	"context"
	"iter"

	"mcpq/internal/relay"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// This file fetches definitions. Its requests pass through every later layer of the chain, so each definition is
// what the client would see. Nothing is cached here: the only cache is in the connection to the real server.

// Items yields the items of a list, as next would show them to the client of x. An error, if there is one, is yielded last.
func Items(ctx context.Context, next relay.Upstream, x relay.Exchange, list mcp.List) iter.Seq2[rawjson.Value, error] {
	return items(ctx, next, x, list, mcp.Lookup{})
}

// Find returns the definition of a tool or a prompt that next offers to the client of x, or nil.
func Find(ctx context.Context, next relay.Upstream, x relay.Exchange, list mcp.List, lookup mcp.Lookup) (rawjson.Value, error) {
	for item, err := range items(ctx, next, x, list, lookup) {
		if err != nil || item.Get(list.Key).Is(lookup.Name) {
			return item, err
		}
	}
	return nil, nil
}

func items(ctx context.Context, next relay.Upstream, x relay.Exchange, list mcp.List, lookup mcp.Lookup) iter.Seq2[rawjson.Value, error] {
	return func(yield func(rawjson.Value, error) bool) {
		pager := mcp.Pager{List: list, Modern: mcp.IsModern(x.Request)}
		for params := lookup.Params(); params != nil; {
			page, err := relay.SideRequest(ctx, next, x, list.Method, params)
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

type gapsKey struct{}

// WithGapReporter returns a context in which a listing calls note for each server that it has to leave out. The call
// is made on the goroutine that requested the list. Callbacks already registered in ctx are called too.
func WithGapReporter(ctx context.Context, note func(reason string)) context.Context {
	return context.WithValue(ctx, gapsKey{}, func(reason string) {
		note(reason)
		NoteGap(ctx, reason)
	})
}

// NoteGap reports that a server is missing from a list. It calls the callbacks that WithGapReporter registered in ctx, if any.
func NoteGap(ctx context.Context, reason string) {
	if note, ok := ctx.Value(gapsKey{}).(func(string)); ok {
		note(reason)
	}
}
