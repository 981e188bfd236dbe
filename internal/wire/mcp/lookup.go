package mcp

import "mcpq/internal/wire/rawjson"

// This file defines the lookup, mcpq's own extension of a list request, which asks for one item by name. A group or a session answers with that
// item alone. For any other server, the connection requests the whole list.

// GroupName is the name in a group's serverInfo. It lets a client recognize a group, even behind a bridge.
const GroupName = "mcpq-group"

const (
	metaSought    = "mcpq/sought"
	metaFreshness = "mcpq/freshness"
)

// Freshness says how old the answer to a lookup may be.
type Freshness string

const (
	// Recent accepts the last list from the running server, but not one from the cache on disk.
	Recent Freshness = ""
	// Current accepts an earlier list only if the server announces every change, and has announced none.
	Current Freshness = "current"
	// Live always asks the server.
	Live Freshness = "live"
)

// A Lookup asks for one tool or prompt. The zero Lookup is for the whole list.
type Lookup struct {
	Name      string
	Freshness Freshness
}

// Params returns the params of the list request for the lookup.
func (l Lookup) Params() rawjson.Value {
	if l.Name == "" {
		return rawjson.NewObject()
	}
	meta := rawjson.NewObject().WithText(metaSought, l.Name)
	if l.Freshness != Recent {
		meta = meta.WithText(metaFreshness, string(l.Freshness))
	}
	return rawjson.NewObject().With(Meta, meta)
}

// LookupIn returns the lookup in the params of a list request.
func LookupIn(params rawjson.Value) Lookup {
	meta := params.Get(Meta)
	return Lookup{meta.Get(metaSought).Text(), Freshness(meta.Get(metaFreshness).Text())}
}

// WithoutLookup returns the params that ask for the whole list.
func WithoutLookup(params rawjson.Value) rawjson.Value {
	return WithoutMeta(params, metaSought, metaFreshness)
}
