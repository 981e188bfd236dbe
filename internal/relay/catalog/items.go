package catalog

import (
	"context"
	"iter"

	"mcpq/internal/relay"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// This file asks for definitions. The requests pass through every layer between the asker and the server, so
// each definition is as the asker's client would be shown it. The connection to a real server keeps the one cache.

// Items yields a list that next offers to the client of x, and last of all any failure.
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

// MindingGaps has a listing tell note, on the goroutine that asks for it, of each server that it goes without.
// Whoever minds the gaps of ctx is told too.
func MindingGaps(ctx context.Context, note func(reason string)) context.Context {
	return context.WithValue(ctx, gapsKey{}, func(reason string) {
		note(reason)
		NoteGap(ctx, reason)
	})
}

// NoteGap calls what was given to MindingGaps, if anything was.
func NoteGap(ctx context.Context, reason string) {
	if note, ok := ctx.Value(gapsKey{}).(func(string)); ok {
		note(reason)
	}
}
