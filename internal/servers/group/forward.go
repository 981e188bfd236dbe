package group

// This file finds the member that a request names, and passes the request on.

import (
	"cmp"
	"context"
	"slices"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/relay/access"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// forward sends the request to a member with the given params. It rewrites the links and task ids in the response for the group's client.
func (c *connection) forward(ctx context.Context, x relay.Exchange, m *member, params rawjson.Value) (*jsonrpc.Message, error) {
	x.Request, x.Related = x.Request.WithParams(params), m.relayTo(x.Related)
	answer, err := m.exchange(ctx, x)
	switch {
	case err != nil && fault.KindOf(err) == fault.RPC && fault.MayHaveRun(err): // The server's own error, passed on by a translator.
		return refuse(x, err)
	case err != nil && fault.KindOf(err) == fault.RPC: // The member's gate has refused it.
		return nil, err
	case err != nil:
		return nil, m.wrapError(err)
	case answer.Result == nil:
		return answer, nil
	}
	if result := m.withGroupsTaskIDs(c.withPublicLinks(m, answer.Result)); len(result) != len(answer.Result) { // Every rewrite makes the result longer.
		answer = answer.WithResult(result)
	}
	return answer, nil
}

// forwardByName serves a request whose params name a tool or a prompt at a path.
func (c *connection) forwardByName(ctx context.Context, x relay.Exchange, kind mcp.List, path ...string) (*jsonrpc.Message, error) {
	name := x.Request.Params.Get(path...).Text()
	m, own, err := c.find(ctx, x, kind, name)
	switch {
	case err != nil:
		return nil, fault.NotRun(err)
	case m == nil:
		return refuse(x, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "unknown %s %q", kind.Singular(), name))
	default:
		access.NotesOf(ctx).Member(m.Name)
		return c.forward(ctx, x, m, x.Request.Params.WithPath(own, path...))
	}
}

// find returns the member that offers a name, and the member's own name for the item. The member is nil if there
// is none. Before it waits for any member, find marks x as sent, so that later requests are not blocked.
func (c *connection) find(ctx context.Context, x relay.Exchange, kind mcp.List, name string) (m *member, own rawjson.Value, err error) {
	if m, own := c.askedBy(x, kind, name); m != nil {
		return m, own, nil
	}
	candidates := admitted(ctx, x, c.whoMayOffer(name)...)
	if m, own, err = listedBy(candidates, kind, name); m != nil || err != nil || len(candidates) == 0 {
		return m, own, err
	}
	x.MarkSent()
	if len(candidates) > 1 { // Fetch with a deadline first, so that a dead member cannot block a call to another.
		for _, m := range candidates {
			m.want(kind)
		}
		for _, m := range candidates {
			m.await(ctx, kind)
		}
		if m, own, err = listedBy(candidates, kind, name); m != nil || err != nil {
			return m, own, err
		}
	}
	return findUnlisted(ctx, slices.MaxFunc(candidates, func(a, b *member) int { return cmp.Compare(len(a.sanitizedPrefix), len(b.sanitizedPrefix)) }), kind, name)
}

// askedBy returns the retired member whose question a request answers, and that member's own name for the item.
// It returns nil unless a config edit has replaced or removed the member since it asked.
func (c *connection) askedBy(x relay.Exchange, kind mcp.List, name string) (*member, rawjson.Value) {
	for _, m := range inScope(x, c.retired()) {
		if !m.mayOffer(name) || !m.work.Continues(x.Request, "") {
			continue
		}
		if _, own, _ := listedBy([]*member{m}, kind, name); own != nil { // A single member cannot cause a name conflict.
			return m, own
		}
		if own, isPlain := m.own(name); isPlain {
			return m, rawjson.Quote(own)
		}
	}
	return nil, nil
}

func (c *connection) whoMayOffer(name string) (members []*member) {
	for _, m := range c.members() {
		if m.mayOffer(name) {
			members = append(members, m)
		}
	}
	return members
}

func listedBy(candidates []*member, kind mcp.List, name string) (found *member, own rawjson.Value, err error) {
	for _, m := range candidates {
		known := m.known(kind)
		if known == nil {
			continue
		}
		switch its := known.byName()[name].Get("name"); {
		case its == nil:
		case found != nil:
			return nil, nil, clash(name, found, m)
		default:
			found, own = m, its
		}
	}
	return found, own, nil
}

// findUnlisted looks for a name in the live list of m, the member whose prefix matches best. If the name is not
// there either, it still routes to m where it can, because a server may have tools that it does not list.
func findUnlisted(ctx context.Context, m *member, kind mcp.List, name string) (*member, rawjson.Value, error) {
	own, isPlain := m.own(name)
	live, err := m.live(ctx, kind, name)
	switch {
	case err != nil:
		return nil, nil, m.wrapError(err)
	case live.byName()[name] != nil:
		return listedBy([]*member{m}, kind, name)
	case isPlain:
		return m, rawjson.Quote(own), nil
	default:
		return nil, nil, nil
	}
}
