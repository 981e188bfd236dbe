package client

import (
	"cmp"
	"context"

	"mcpq/internal/base/fault"
	"mcpq/internal/contract"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// Snapshot asks for all that the server offers. It fails if a group has had to leave a member out.
func (c *Client) Snapshot(ctx context.Context) (*contract.Snapshot, error) {
	ctx, cancel := c.WithTimeout(ctx)
	defer cancel()
	var gap error
	ctx = catalog.WithGapReporter(ctx, func(reason string) { gap = fault.Connection.Errorf("the snapshot would be incomplete: %s", reason) })
	server := c.Conn.Server()
	return contract.New(server.Instructions, server.Capabilities, func(list mcp.List) ([]rawjson.Value, error) {
		if !server.Offers(list.Capability) && list != mcp.Tools() { // Some servers have tools that they do not declare.
			return nil, nil
		}
		items, err := c.List(ctx, list)
		return items, cmp.Or(err, gap)
	})
}
