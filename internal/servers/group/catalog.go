package group

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/relay/access"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// This file implements catalog.Catalog for a connection to a group.

var _ catalog.Catalog = (*connection)(nil)

// Locate implements catalog.Catalog.
func (c *connection) Locate(ctx context.Context, x relay.Exchange, list mcp.List, name string) (_ []string, err error) {
	var m *member
	var own rawjson.Value
	switch list {
	case mcp.Resources():
		if _, _, err := c.owner(ctx, x, name); err != nil {
			return nil, err
		}
		return []string{name}, nil
	case mcp.Events():
		if m, err = c.eventOwner(ctx, x, name); m != nil {
			own = rawjson.Quote(strings.TrimPrefix(name, m.prefix))
		}
	default:
		m, own, err = c.find(ctx, x, list, name)
	}
	if m == nil || err != nil {
		return nil, err
	}
	if x.Request.Params.Get("name").Is(name) { // Record the member now, so that it is logged even if the gate refuses.
		access.NotesOf(ctx).Member(m.Name)
	}
	further, err := m.locate(ctx, x, list, own.Text())
	if further == nil {
		return nil, err
	}
	return append([]string{name}, further...), nil
}

func (m *member) locate(ctx context.Context, x relay.Exchange, list mcp.List, own string) ([]string, error) {
	if m.Depth == 0 {
		return []string{own}, nil
	}
	running, err := m.connect(ctx, false)
	if err != nil {
		return nil, m.wrapError(err)
	}
	x.Origin = x.Origin.Within(caller.Scope{})
	names, err := catalog.Of(running.conn).Locate(ctx, x, list, own)
	if err != nil {
		return nil, m.wrapError(err)
	}
	return names, nil
}

// Members implements catalog.Catalog.
func (c *connection) Members() (names []string) {
	for _, m := range c.members() {
		names = append(names, m.Name)
	}
	return names
}

// Narrow implements catalog.Catalog. It keeps only the members' instructions that appear in the given text,
// because a pin may have replaced that text.
func (c *connection) Narrow(x relay.Exchange, given rawjson.Value) rawjson.Value {
	text := given.Text()
	return rawjson.Quote(instructions(c.membersFor(x), func(section string) bool { return strings.Contains(text, section) }))
}

// Check implements catalog.Catalog. It succeeds if any member answers. It tries the running members first, and
// starts others only if those all fail.
func (c *connection) Check(ctx context.Context) error {
	members := c.members()
	running := slices.DeleteFunc(slices.Clone(members), func(m *member) bool {
		_, isRunning := m.running()
		return !isRunning
	})
	if len(members) == 0 {
		return fault.Connection.Errorf("%s has no members", c.Name)
	}
	if len(running) > 0 && c.checkAny(ctx, running) == nil {
		return nil
	}
	return c.checkAny(ctx, members)
}

// checkAny returns nil as soon as one member answers. If all fail, it returns one of their errors.
func (c *connection) checkAny(ctx context.Context, members []*member) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan error, len(members))
	for _, m := range members {
		go func() { outcomes <- m.check(ctx) }()
	}
	for range members {
		if err = <-outcomes; err == nil {
			return nil
		}
	}
	return fmt.Errorf("no member of %s is working; %w", c.Name, err)
}

func (m *member) check(ctx context.Context) error {
	running, err := m.connectToList(ctx)
	if err == nil {
		err = catalog.Of(running.conn).Check(ctx)
	}
	if err != nil {
		return m.wrapError(err)
	}
	return nil
}
