package mcpconn

import (
	"context"
	"math"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// maxListFactor limits the total size of a list's pages, as a multiple of Options.MaxMessage.
const maxListFactor = 4

// Listing is every page of a list.
type Listing struct {
	Items []rawjson.Value
	// TTL is how long the server allows it to be reused.
	TTL time.Duration
}

// List fetches every page of a list. A server that has no such list gives an empty one.
func (c *Conn) List(ctx context.Context, list mcp.List) (Listing, error) {
	pager, ttl := mcp.Pager{List: list, Modern: c.Server().Modern()}, time.Duration(math.MaxInt64)
	var params rawjson.Value
	for size := 0; size/maxListFactor <= c.opts.MaxMessage; {
		page, err := c.Call(ctx, list.Method, params, c.opts.Handler)
		if params == nil && jsonrpc.HasCode(err, jsonrpc.CodeMethodNotFound) {
			return Listing{}, nil
		}
		if err == nil {
			params, err = pager.Add(page)
		}
		if err != nil {
			return Listing{}, err
		}
		if pager.Repeated {
			c.opts.warnf("the server's list of %s repeats its cursor, and may be incomplete", list.Name)
		}
		if size, ttl = size+len(page), min(ttl, mcp.Milliseconds(page.Get("ttlMs"))); params == nil {
			return Listing{pager.Items, ttl}, nil
		}
	}
	return Listing{}, fault.Protocol.Errorf(c.opts.named("the server's list of %s is over %d times {MaxMessage}"), list.Name, maxListFactor)
}
