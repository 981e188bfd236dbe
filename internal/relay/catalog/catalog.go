// Package catalog looks up what a server offers and which member each name leads to. Single servers and groups
// implement the same interface, so the gate can treat them alike. The package caches nothing and applies no rules.
package catalog

import (
	"context"

	"mcpq/internal/relay"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// A Catalog describes the server behind one connection. It is safe for concurrent use.
type Catalog interface {
	// Locate resolves the name of a tool, prompt or event. It returns the name that the client of x uses, followed
	// by the item's name inside each member on the path to the real server. For a resource it returns only the URI.
	// It returns nil if no member in the origin's scope can have the item.
	Locate(ctx context.Context, x relay.Exchange, list mcp.List, name string) (names []string, err error)
	// Members returns the names of a group's members, and nil for a single server.
	Members() []string
	// Narrow returns the part of the handshake's instructions that covers the members in the scope of x.
	Narrow(x relay.Exchange, instructions rawjson.Value) rawjson.Value
	// Check fails unless a real server answers.
	Check(ctx context.Context) error
}

// A Source returns the catalog of the connection that a request will use. It may have to open the connection first.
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

// A leaf is the Catalog of a single real server, where no name needs translating.
type leaf struct{ conn *mcpconn.Conn }

func (leaf) Locate(_ context.Context, _ relay.Exchange, _ mcp.List, name string) ([]string, error) {
	return []string{name}, nil
}

func (leaf) Members() []string { return nil }

func (leaf) Narrow(_ relay.Exchange, instructions rawjson.Value) rawjson.Value { return instructions }

func (l leaf) Check(ctx context.Context) error { return l.conn.Ping(ctx) }
