package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/target"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// List fetches a list, and caches it for later calls and shell completion.
func (c *Client) List(ctx context.Context, list mcp.List) ([]rawjson.Value, error) {
	if slices.Contains(mcp.ExtensionLists(), list) && !c.Has(list) {
		return nil, nil
	}
	listing, err := c.Conn.List(ctx, list)
	if err == nil {
		c.Store(list.Name, c.opts.Answers.Capabilities(), c.Conn.Server(), listing)
	}
	return listing.Items, c.explain(err)
}

// Has reports whether the server declares a list, as a capability or as an extension.
func (c *Client) Has(list mcp.List) bool {
	return c.Conn.Server().Offers(list.Capability) || mcp.HasExtension(c.Conn.Server().Capabilities, list.Capability)
}

// lacks is the error for an extension that the server has not declared.
func (c *Client) lacks(list mcp.List) error {
	if c.Options.Protocol.IsLegacy() {
		return fault.Usage.Errorf("the server offers no %s in the legacy era; try --protocol auto", list.Name)
	}
	return fault.Usage.Errorf("the server offers no %s", list.Name)
}

// cachedTool returns a tool's definition if the server's ttlMs still covers it.
func (c *Client) cachedTool(name string) rawjson.Value {
	if !c.Conn.Server().Modern() {
		return nil
	}
	return named(c.FreshList(mcp.Tools(), c.opts.Answers.Capabilities()), name)
}

func named(items []rawjson.Value, name string) rawjson.Value {
	for _, item := range items {
		if item.Get("name").Is(name) {
			return item
		}
	}
	return nil
}

// Find returns the definition of a tool, a prompt or an event. For an unknown name, the error suggests a similar one.
func (c *Client) Find(ctx context.Context, list mcp.List, name string) (rawjson.Value, error) {
	if c.ReachesGroup() && list != mcp.Events() { // A group's full list may be cached, so look up the single item.
		page, err := c.Request(ctx, list.Method, mcp.Lookup{Name: name}.Params())
		if item := named(slices.Collect(page.Get(list.Member).Elements()), name); item != nil || err != nil {
			return item, err
		}
	}
	items, err := c.List(ctx, list)
	if item := named(items, name); item != nil || err != nil {
		return item, err
	}
	return nil, c.UnknownItem(list, name, items)
}

// ReachesGroup reports whether the server is a group, even behind a session or a bridge.
func (c *Client) ReachesGroup() bool { return c.Conn.Server().Info.Get("name").Is(mcp.GroupName) }

// UnknownItem is the error for a name that is not among the items of a list.
func (c *Client) UnknownItem(list mcp.List, name string, items []rawjson.Value) error {
	if err := c.PinRefusal(list, name); err != nil {
		return err
	}
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.Get("name").Text()
	}
	hint := cmp.Or(suggest.Hint(name, names), fmt.Sprintf(`; "mcpq list %s %s" shows them all`, c.listingWord(), list.Name))
	return fault.Usage.Errorf("unknown %s %q%s", list.Singular(), name, hint)
}

// listingWord returns the server as the user has named it, or a placeholder where that is a long command or URL.
func (c *Client) listingWord() string {
	if target.IsName(c.Word) {
		return output.ShellWord(c.Word)
	}
	return "SERVER"
}
