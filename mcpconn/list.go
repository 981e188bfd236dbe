package mcpconn

import (
	"context"
	"math"
	"slices"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

const (
	maxPages = 10000
	// A whole list may be this many times the largest message.
	maxListFactor = 4
)

// Listing is every page of a list.
type Listing struct {
	Items []rawjson.Value
	// TTL is how long the server allows it to be reused.
	TTL time.Duration
}

// List fetches every page of a list. A server that has no such list gives an empty one.
func (c *Conn) List(ctx context.Context, list mcp.List) (Listing, error) {
	listing := Listing{TTL: math.MaxInt64}
	var params rawjson.Value
	seen, size := map[string]bool{}, 0
	for len(seen) < maxPages && size/maxListFactor <= c.opts.MaxMessage {
		page, err := c.Call(ctx, list.Method, params, c.opts.Handler)
		if params == nil && jsonrpc.HasCode(err, jsonrpc.CodeMethodNotFound) {
			return Listing{}, nil
		}
		if err != nil {
			return Listing{}, err
		}
		listing.Items = slices.AppendSeq(listing.Items, page.Get(list.Member).Elements())
		listing.TTL = min(listing.TTL, mcp.Milliseconds(page.Get("ttlMs")))

		cursor := page.Get("nextCursor")
		switch repeated := seen[string(cursor)]; {
		case mcp.IsLastPage(cursor, repeated, c.Server().Modern()):
			return listing, nil
		case repeated:
			return Listing{}, fault.Protocol.Errorf("the server's list of %s goes round in a circle", list.Name)
		}
		seen[string(cursor)], size = true, size+len(page)
		params = rawjson.NewObject().With("cursor", cursor)
	}
	return Listing{}, fault.Protocol.Errorf(c.opts.named("the server's list of %s has more than %d pages, or %d times {MaxMessage}"),
		list.Name, maxPages, maxListFactor)
}
