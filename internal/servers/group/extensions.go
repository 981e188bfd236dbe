package group

// This file fetches the lists that extensions define, such as skills and events. These lists are not cached.

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/relay"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// withExtensions adds to capabilities every extension that a member might support.
func withExtensions(capabilities rawjson.Value) rawjson.Value {
	declared := rawjson.NewObject()
	return mcp.WithSkills(capabilities).WithPath(declared, "extensions", mcp.EventsExtension).WithPath(declared, "extensions", mcp.AppsExtension)
}

// declaring returns the members that declare an extension. It reads their capabilities from the cached tool
// lists, and starts a member only if it has no usable cached list.
func declaring(ctx context.Context, members []*member, extension string) ([]part, error) {
	parts, err := gatherFrom(ctx, members, mcp.Tools())
	return slices.DeleteFunc(parts, func(p part) bool { return !mcp.HasExtension(p.listing.Capabilities, extension) }), err
}

// gatherLive is like gatherFrom, but for an extension's list, which it always fetches from the members.
func gatherLive(ctx context.Context, x relay.Exchange, members []*member, kind mcp.List) ([]part, error) {
	x.MarkSent()
	parts, err := declaring(ctx, members, kind.Capability)
	relist(ctx, x, kind, parts, func(part) bool { return true })
	return parts, cmp.Or(err, context.Cause(ctx))
}

// relist refetches the parts that wanted selects, on behalf of the client of x, and replaces them in place.
func relist(ctx context.Context, x relay.Exchange, kind mcp.List, parts []part, wanted func(part) bool) {
	var all sync.WaitGroup
	for i, p := range parts {
		if !wanted(p) || !p.listing.Capabilities.Get(kind.Capability).Present() && !mcp.HasExtension(p.listing.Capabilities, kind.Capability) {
			continue
		}
		all.Go(func() {
			items, err := p.listLive(ctx, x, kind)
			if err != nil && ctx.Err() == nil {
				p.warn(p.wrapError(err).Error())
			}
			parts[i].listing = p.index(Listing{Items: items, Protocol: p.listing.Protocol, Capabilities: p.listing.Capabilities})
		})
	}
	all.Wait()
}

func (m *member) listLive(ctx context.Context, x relay.Exchange, kind mcp.List) (items []rawjson.Value, err error) {
	listWait := m.listWait()
	ctx, cancel := context.WithTimeoutCause(ctx, listWait, fault.Timeout.Errorf("its %s are left out, since it did not list them within %s", kind.Name, units.FormatDuration(listWait)))
	defer cancel()
	its, size := relay.Exchange{Request: x.Request, Related: func(*jsonrpc.Message) {}, Origin: x.Origin}, 0
	for item, err := range catalog.Items(ctx, relay.Func(m.exchange), its, kind) {
		if size += len(item); err != nil || size > maxList {
			return nil, cmp.Or(err, errListTooLarge(kind))
		}
		items = append(items, item)
	}
	return items, nil
}
