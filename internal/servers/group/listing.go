package group

// This file merges the members' lists into the lists that the client sees.

import (
	"context"
	"slices"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/relay/translate"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/links"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// maxPage is the size of a page in bytes. It is large because some hosts read only the first page.
const maxPage = maxList

// A part is one member's contribution to a list.
type part struct {
	*member
	listing *indexed
}

func (c *connection) list(ctx context.Context, x relay.Exchange, kind mcp.List) (*jsonrpc.Message, error) {
	x.MarkSent()
	lookup := mcp.LookupIn(x.Request.Params)
	if c.ForHosts && lookup.Freshness == mcp.Recent { // Any other lookup comes before each call, which must not wait for the config files.
		c.noticeEdits()
	}
	parts, err := c.lookUp(ctx, x, kind, lookup)
	if parts == nil && err == nil {
		parts, err = c.gather(ctx, x, kind)
		c.listForOtherClient(ctx, x, kind, parts)
	}
	var items []rawjson.Value
	switch {
	case err != nil:
	case kind.Key == "name":
		items, err = c.named(x, kind, parts)
	default:
		items = c.addressed(kind, parts)
	}
	if err != nil {
		return nil, err
	}
	return c.page(x, kind, items)
}

// gather fetches a list from all members in scope concurrently. A member that is late or down is left out, unless its list is cached.
func (c *connection) gather(ctx context.Context, x relay.Exchange, kind mcp.List) ([]part, error) {
	return gatherFrom(ctx, c.membersFor(x), kind)
}

func gatherFrom(ctx context.Context, members []*member, kind mcp.List) (parts []part, err error) {
	for _, m := range members {
		m.want(kind)
	}
	for _, m := range members {
		if known := m.await(ctx, kind); known != nil {
			parts = append(parts, part{m, known})
			for _, gap := range known.Gaps {
				catalog.NoteGap(ctx, m.Name+": "+gap)
			}
		} else {
			catalog.NoteGap(ctx, m.absence())
		}
	}
	return parts, context.Cause(ctx)
}

// absence explains why a member is missing from a list. The text has no private details, so any caller may see it.
func (m *member) absence() string {
	r := m.current()
	if r == nil || !wait.IsClosed(r.Done()) {
		return m.Name + " has not answered yet."
	}
	if _, err := r.Wait(m.life); err != nil && fault.KindOf(err) == fault.Auth {
		return m.Name + ` needs a login; the user can log in with "mcpq login".`
	}
	return m.Name + ` is not working; "mcpq status" tells the user why.`
}

// listForOtherClient refetches the modern members' lists if a request declares different extensions from its connection, which can happen
// when clients share a connection. Servers are meant to list some tools only for clients that can use them, so the cached list may not fit.
func (c *connection) listForOtherClient(ctx context.Context, x relay.Exchange, kind mcp.List, parts []part) {
	declared := x.Request.Params.Get(mcp.Meta, mcp.MetaCapabilities)
	if declared == nil || slices.Equal(mcp.Extensions(declared), mcp.Extensions(c.client.Capabilities)) {
		return
	}
	relist(ctx, x, kind, parts, func(p part) bool { return p.listing.Protocol == mcp.ModernVersion })
}

// lookUp serves a list request that asks for a single item, and returns the member's current definition of it.
// It returns nil if the caller should respond with the whole list instead.
func (c *connection) lookUp(ctx context.Context, x relay.Exchange, kind mcp.List, lookup mcp.Lookup) ([]part, error) {
	if lookup.Name == "" || kind.Key != "name" {
		return nil, nil
	}
	var found Listing
	m, own, err := c.find(ctx, x, kind, lookup.Name)
	if m != nil {
		if found, err = m.lookUp(ctx, x, kind, lookup, own.Text()); err != nil {
			return nil, m.wrapError(err)
		}
	}
	switch {
	case found.Items != nil:
		return []part{{m, m.index(found)}}, nil
	case lookup.Freshness != mcp.Recent: // Do not fall back to the whole list, which may have a stale copy of the item.
		return []part{}, err
	default:
		return nil, err
	}
}

// named merges the members' tools or prompts, under the names that the group offers.
func (c *connection) named(x relay.Exchange, kind mcp.List, parts []part) (items []rawjson.Value, err error) {
	owners := map[string]*member{}
	for _, p := range parts {
		needsTranslating := p.listing.Protocol == mcp.ModernVersion && !mcp.IsModern(x.Request)
		for _, item := range p.listing.Items {
			own := item.Get("name").Text()
			if own == "" {
				continue
			}
			name := p.offered(own)
			switch other := owners[name]; {
			case other == nil, other == p.member && !c.ForHosts:
			case other == p.member, isHidden(x, kind, name): // A host may refuse a list that has a name twice.
				continue
			default:
				return nil, clash(name, other, p.member)
			}
			if owners[name] = p.member; needsTranslating && kind == mcp.Tools() {
				item = translate.LegacyTool(item, p.listing.Capabilities)
			}
			if name != own {
				item = item.WithText("name", name)
			}
			items = append(items, links.InViews(item, func(uri string) string { return c.public(p.member, uri) }))
		}
	}
	return items, nil
}

func isHidden(x relay.Exchange, kind mcp.List, name string) bool {
	hides := x.Origin.Scope.Hides
	return hides != nil && hides(kind, name)
}

func clash(name string, a, b *member) error {
	return fault.Usage.Errorf(`%s and %s both offer %q; give one of them another "prefix", or hide it with "denyTools"`, a.Name, b.Name, name)
}

// addressed merges the members' resources or templates, under the URIs that the group offers.
func (c *connection) addressed(kind mcp.List, parts []part) (items []rawjson.Value) {
	for _, p := range parts {
		for _, item := range p.listing.Items {
			items = append(items, links.At(item, func(uri string) string { return c.public(p.member, uri) }, kind.Key))
		}
	}
	return items
}

func (c *connection) page(x relay.Exchange, kind mcp.List, items []rawjson.Value) (*jsonrpc.Message, error) {
	fits := func(rest []rawjson.Value) (count int) {
		for size := 0; count < len(rest) && size < maxPage; count++ {
			size += len(rest[count])
		}
		return count
	}
	result, err := mcp.Page(kind, items, x.Request.Params, fits, func(page []rawjson.Value) rawjson.Value { return rawjson.ArrayOf(page...) })
	if err != nil {
		return refuse(x, err)
	}
	return c.respond(x, result)
}
