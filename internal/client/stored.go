package client

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"mcpq/internal/ask"
	"mcpq/internal/store/cache"
	"mcpq/internal/target"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// Stored answers from the cache, and connects only if an entry is missing or stale. If the server fails, it falls back to the cached entry,
// however old. It never prompts the user. It is not safe for concurrent use, and must be closed.
type Stored struct {
	Route *target.Route
	conn  *mcpconn.Conn
}

// Items returns a list.
func (s *Stored) Items(ctx context.Context, list mcp.List, maxAge time.Duration) []rawjson.Value {
	return s.fetch(ctx, list.Name, maxAge, func() (mcpconn.Listing, error) {
		if slices.Contains(mcp.ExtensionLists(), list) && !mcp.HasExtension(s.conn.Server().Capabilities, list.Capability) {
			return mcpconn.Listing{}, nil
		}
		return s.conn.List(ctx, list)
	})
}

// Completions returns the values that completion/complete gives for params.
func (s *Stored) Completions(ctx context.Context, params rawjson.Value, maxAge time.Duration) []rawjson.Value {
	return s.fetch(ctx, string(params), maxAge, func() (mcpconn.Listing, error) {
		result, err := s.conn.Call(ctx, mcp.Complete, params, mcpconn.Handler{})
		return mcpconn.Listing{Items: slices.Collect(result.Get("completion", "values").Elements())}, err
	})
}

func (s *Stored) fetch(ctx context.Context, what string, maxAge time.Duration, request func() (mcpconn.Listing, error)) []rawjson.Value {
	cached, found := cache.Load(s.Route.CacheKey(what, usualCapabilities())...)
	if found && cached.Age < maxAge || s.connect(ctx) != nil {
		return cached.Items
	}
	listing, err := request()
	if err != nil {
		return cached.Items
	}
	s.Route.Store(what, usualCapabilities(), s.conn.Server(), listing)
	return listing.Items
}

// An Offer holds a server's tools, its serverInfo and its instructions.
type Offer struct {
	Tools              []rawjson.Value
	Info, Instructions rawjson.Value
	// IsLive is set if the offer came from the server and not from the cache.
	IsLive bool
}

// Description returns the server's description. It falls back to the first paragraph of its instructions, its title, and then its name.
func (o Offer) Description() string {
	firstParagraph, _, _ := strings.Cut(strings.TrimSpace(o.Instructions.Text()), "\n\n")
	return cmp.Or(o.Info.Get("description").Text(), firstParagraph, o.Info.Get("title").Text(), o.Info.Get("name").Text())
}

// Offer is like Items for the list of tools, but fails if the server cannot be asked and nothing is cached.
func (s *Stored) Offer(ctx context.Context, maxAge time.Duration) (Offer, error) {
	cached, found := cache.Load(s.Route.CacheKey(mcp.Tools().Name, usualCapabilities())...)
	stored := Offer{Tools: cached.Items, Info: cached.About.Get("info"), Instructions: cached.About.Get("instructions")}
	if found && cached.Age < maxAge {
		return stored, nil
	}
	live, err := s.liveOffer(ctx)
	if err != nil && found && ctx.Err() == nil {
		return stored, nil
	}
	return live, err
}

func (s *Stored) liveOffer(ctx context.Context) (Offer, error) {
	if err := s.connect(ctx); err != nil {
		return Offer{}, err
	}
	ctx, cancel := (&Client{Route: s.Route}).WithTimeout(ctx)
	defer cancel()
	listing, err := s.conn.List(ctx, mcp.Tools())
	if err != nil {
		return Offer{}, err
	}
	s.Route.Store(mcp.Tools().Name, usualCapabilities(), s.conn.Server(), listing)
	return Offer{listing.Items, s.conn.Server().Info, s.conn.Server().Instructions, true}, nil
}

// Refresh connects, stores the list of tools, and closes the connection.
func (s *Stored) Refresh(ctx context.Context) error {
	defer s.Close()
	_, err := s.liveOffer(ctx)
	return err
}

func (s *Stored) connect(ctx context.Context) (err error) {
	if err = s.Route.MayConnect(); s.conn == nil && err == nil {
		opts := s.Route.Options
		opts.Capabilities = usualCapabilities()
		s.conn, err = mcpconn.Connect(ctx, s.Route.Target, opts)
	}
	return err
}

// Close ends the connection, if there is one.
func (s *Stored) Close() {
	if s.conn != nil {
		s.conn.Close()
	}
}

// usualCapabilities returns the client capabilities of a call without flags. Some servers list different tools for different capabilities.
func usualCapabilities() rawjson.Value { return new(ask.Answers).Capabilities() }
