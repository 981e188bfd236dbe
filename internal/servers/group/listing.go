package group

// This file has the lists that the client sees.

import (
	"cmp"
	"context"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/middleware"
	"mcpq/internal/relay/translate"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/links"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// maxPage is large because some hosts read only the first page.
const maxPage = maxList

const metaSought = "mcpq/sought"

// Seeking returns the params of a list request that mean what relay.Seeking does, and can cross a wire.
func Seeking(name string) rawjson.Value {
	return rawjson.NewObject().WithPath(rawjson.Quote(name), mcp.Meta, metaSought)
}

// SoughtIn returns the name that was given to Seeking, if any was.
func SoughtIn(params rawjson.Value) string { return params.Get(mcp.Meta, metaSought).Text() }

// A part is what one member has of a list.
type part struct {
	*member
	catalog *catalog
}

func (c *connection) list(ctx context.Context, x relay.Exchange, kind mcp.List) (*jsonrpc.Message, error) {
	x.MarkSent()
	if c.servesHosts() {
		c.noticeEdits()
		c.warnOfUnknownMembers(caller.Of(ctx).Rule)
	}
	parts, err := c.sought(ctx, kind, cmp.Or(relay.Sought(ctx), SoughtIn(x.Request.Params)))
	if parts == nil && err == nil {
		parts, err = c.gather(ctx, kind)
	}
	var items []rawjson.Value
	switch {
	case err != nil:
	case kind.Key == "name":
		items, err = c.named(ctx, x, kind, parts)
	default:
		items = c.addressed(kind, parts)
	}
	if err != nil {
		return nil, err
	}
	return c.page(x, kind, items)
}

// gather waits for all the members at once, and goes without those that are late or dead.
func (c *connection) gather(ctx context.Context, kind mcp.List) ([]part, error) {
	return gatherFrom(ctx, c.membersFor(ctx), kind)
}

func gatherFrom(ctx context.Context, members []*member, kind mcp.List) (parts []part, err error) {
	for _, m := range members {
		m.want(kind)
	}
	for _, m := range members {
		if known := m.await(ctx, kind); known != nil {
			parts = append(parts, part{m, known})
		} else {
			relay.NoteGap(ctx, m.absence())
		}
	}
	return parts, context.Cause(ctx)
}

// absence says why a member is left out, in words that are fit for any caller.
func (m *member) absence() string {
	r := m.current()
	if r == nil || !wait.IsClosed(r.Done()) {
		return m.Name + " has not answered yet."
	}
	if _, err := r.Wait(m.life); err != nil && fault.KindOf(err) == fault.Auth {
		return m.Name + ` needs a login, which the user can make with "mcpq login".`
	}
	return m.Name + ` is not working; "mcpq status" tells the user why.`
}

// sought returns just the item that a request is made for, as its member has it now. It is nil if the whole list is to be given.
func (c *connection) sought(ctx context.Context, kind mcp.List, name string) ([]part, error) {
	if name == "" || kind.Key != "name" {
		return nil, nil
	}
	c.vouchForOwner(ctx, name)
	m, own, err := c.find(ctx, kind, name, func() {})
	if m == nil {
		return nil, err
	}
	var live *catalog
	if relay.IsGuarding(ctx) {
		live, err = m.askForGuard(ctx, kind, own.Text())
	} else {
		live, err = m.live(ctx, kind, name)
	}
	if err != nil {
		return nil, m.blame(err)
	}
	switch listing, item := live.Listing, live.byName()[name]; {
	case item != nil:
		listing.Items = []rawjson.Value{item}
		return []part{{m, m.newCatalog(listing)}}, nil
	case relay.IsGuarding(ctx): // The whole list may still have the item, as it was.
		return []part{}, nil
	default:
		return nil, nil
	}
}

// named joins the members' tools, or their prompts.
func (c *connection) named(ctx context.Context, x relay.Exchange, kind mcp.List, parts []part) (items []rawjson.Value, err error) {
	owners := map[string]*member{}
	for _, p := range parts {
		needsTranslating := p.catalog.Protocol == mcp.ModernVersion && !mcp.IsModern(x.Request)
		for _, item := range p.catalog.Items {
			own := item.Get("name").Text()
			if own == "" {
				continue
			}
			name := p.offered(own)
			if isDenied(ctx, kind, own) {
				middleware.NoteHidden(ctx, name)
				continue
			}
			if other := owners[name]; other != nil && other != p.member {
				return nil, clash(name, other, p.member)
			}
			if owners[name] = p.member; needsTranslating && kind == mcp.Tools() {
				item = translate.LegacyTool(item, p.catalog.Capabilities)
			}
			if name != own {
				item = item.WithText("name", name)
			}
			items = append(items, links.InViews(item, func(uri string) string { return c.currentClaims().public(p.member, uri) }))
		}
	}
	return items, nil
}

func clash(name string, a, b *member) error {
	return fault.Usage.Errorf(`%s and %s both offer %q; give one of them another "prefix", or hide it with "denyTools"`, a.Name, b.Name, name)
}

// addressed joins the members' resources, or their templates.
func (c *connection) addressed(kind mcp.List, parts []part) (items []rawjson.Value) {
	claims := c.currentClaims()
	for _, p := range parts {
		for _, item := range p.catalog.Items {
			items = append(items, links.At(item, func(uri string) string { return claims.public(p.member, uri) }, kind.Key))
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
