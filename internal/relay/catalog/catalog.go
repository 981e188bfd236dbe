// Package catalog answers what a server offers, and where each name leads. A single
// server and a group answer in the same way, so the gate need not tell them apart.
package catalog

import (
	"context"

	"mcpq/internal/relay"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// A Catalog is that of one connection. It is safe for concurrent use.
type Catalog interface {
	// Locate returns the name of a tool, a prompt or an event as the client of x has it, and then as each member
	// on the way to its server does. It returns nil if no member within the origin's scope can have it.
	// For a resource it returns just the URI, or nil.
	Locate(ctx context.Context, x relay.Exchange, list mcp.List, name string) (names []string, err error)
	// Members returns the names of a group's members, and nil for a single server.
	Members() []string
	// Narrow returns the part of a greeting's instructions that is about the members within the scope of x.
	Narrow(x relay.Exchange, instructions rawjson.Value) rawjson.Value
	// Check fails unless a real server answers.
	Check(ctx context.Context) error
}

// A Source returns the catalog of the connection that a request will go to. It may have to open that.
type Source func(context.Context, relay.Exchange) (Catalog, error)

// Of returns the catalog of a connection.
func Of(conn *mcpconn.Conn) Catalog {
	if group, isGroup := conn.Stateful().(Catalog); isGroup {
		return group
	}
	return leaf{conn}
}

// IsGroup reports whether a connection leads to a group in this process.
func IsGroup(conn *mcpconn.Conn) bool {
	_, isGroup := conn.Stateful().(Catalog)
	return isGroup
}

// A leaf is a real server, whose names are its own.
type leaf struct{ conn *mcpconn.Conn }

func (leaf) Locate(_ context.Context, _ relay.Exchange, _ mcp.List, name string) ([]string, error) {
	return []string{name}, nil
}

func (leaf) Members() []string { return nil }

func (leaf) Narrow(_ relay.Exchange, instructions rawjson.Value) rawjson.Value { return instructions }

func (l leaf) Check(ctx context.Context) error { return l.conn.Ping(ctx) }
