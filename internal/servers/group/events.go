package group

// This file serves the members' events. Hosts do not restrict event names, so a name gets the member's prefix but is not sanitized or shortened.

import (
	"context"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/relay/access"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/links"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// withPrefix adds the member's prefix to the name of an event or an event definition.
func (m *member) withPrefix(event rawjson.Value) rawjson.Value {
	return links.At(event, func(name string) string { return m.prefix + name }, "name")
}

func (c *connection) listEvents(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	parts, err := gatherLive(ctx, x, c.membersFor(x), mcp.Events())
	if err != nil {
		return nil, err
	}
	var kinds []rawjson.Value
	for _, p := range parts {
		for _, kind := range p.listing.Items {
			kinds = append(kinds, p.withPrefix(kind))
		}
	}
	return c.page(x, mcp.Events(), kinds)
}

func (c *connection) forwardByEvent(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	name := x.Request.Params.Get("name").Text()
	m, err := c.eventOwner(ctx, x, name)
	switch {
	case err != nil:
		return nil, err
	case m == nil:
		return refuse(x, jsonrpc.Errorf(mcp.CodeNotFound, "unknown event %q", name))
	}
	access.NotesOf(ctx).Member(m.Name)
	related := x.Related
	x.Related = func(message *jsonrpc.Message) {
		if message.Method == mcp.Event {
			message = message.WithParams(m.withPrefix(message.Params))
		}
		related(message)
	}
	answer, err := c.forward(ctx, x, m, x.Request.Params.WithText("name", strings.TrimPrefix(name, m.prefix)))
	if err != nil || answer.Result == nil {
		return answer, err
	}
	return answer.WithResult(links.EditEach(answer.Result, "events", m.withPrefix)), nil
}

// eventOwner returns the member that offers an event, or nil. It decides by prefix alone where it can, so that a
// member that is down causes a connection error instead of "unknown event".
func (c *connection) eventOwner(ctx context.Context, x relay.Exchange, name string) (found *member, err error) {
	x.MarkSent()
	candidates := slices.DeleteFunc(slices.Clone(c.membersFor(x)), func(m *member) bool { return !strings.HasPrefix(name, m.prefix) })
	parts, err := declaring(ctx, candidates, mcp.EventsExtension)
	if i := slices.IndexFunc(candidates, func(m *member) bool { return m.known(mcp.Tools()) == nil }); i >= 0 {
		err = fault.Connection.Errorf("%s", candidates[i].absence())
	} else if len(parts) == 1 {
		return parts[0].member, err
	}
	for _, p := range parts {
		kinds, failure := p.listLive(ctx, x, mcp.Events())
		switch {
		case failure != nil:
			err = p.wrapError(failure)
		case !slices.ContainsFunc(kinds, func(kind rawjson.Value) bool { return p.withPrefix(kind).Get("name").Is(name) }):
		case found != nil:
			return nil, clash(name, found, p.member)
		default:
			found = p.member
		}
	}
	if found != nil {
		return found, nil
	}
	return nil, err
}
