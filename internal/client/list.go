package client

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/relay"
	"mcpq/internal/store/cache"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// List fetches a list, and keeps it where a later call or completion could use it.
func (c *Client) List(ctx context.Context, list mcp.List) ([]rawjson.Value, error) {
	listing, err := c.Conn.List(ctx, list)
	if err == nil {
		c.Store(list.Name, c.Conn.Server(), listing)
	}
	return listing.Items, c.explain(err)
}

// cachedTool returns a tool's definition if the server's ttlMs still covers it.
func (c *Client) cachedTool(name string) rawjson.Value {
	if !c.Conn.Server().Modern() || c.Alias != "" {
		return nil
	}
	entry, ok := cache.Load(c.CacheKey(mcp.Tools().Name)...)
	if !ok || entry.Age >= entry.TTL {
		return nil
	}
	return named(entry.Items, name)
}

func named(items []rawjson.Value, name string) rawjson.Value {
	for _, item := range items {
		if item.Get("name").Is(name) {
			return item
		}
	}
	return nil
}

// Find returns a tool's or a prompt's definition, or an error that suggests another.
func (c *Client) Find(ctx context.Context, list mcp.List, name string) (rawjson.Value, error) {
	if c.IsGroup() {
		ctx = relay.Seeking(ctx, name)
	}
	items, err := c.List(ctx, list)
	if item := named(items, name); item != nil || err != nil {
		return item, err
	}
	return nil, UnknownItem(list, name, items)
}

// UnknownItem is the error for a name that is not among the items of a list.
func UnknownItem(list mcp.List, name string, items []rawjson.Value) error {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.Get("name").Text()
	}
	hint := cmp.Or(suggest.Hint(name, names), fmt.Sprintf(`; "mcpq list" shows the server's %s`, list.Name))
	return fault.Usage.Errorf("unknown %s %q%s", strings.TrimSuffix(list.Name, "s"), name, hint)
}
