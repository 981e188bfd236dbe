package target

// This file caches a server's lists, keyed by its entry and its login.

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"mcpq/internal/servers/group"
	"mcpq/internal/store/cache"
	"mcpq/internal/system/home"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

const (
	// storedListAge is how long a group or a search uses a cached list without asking the server.
	storedListAge = 7 * 24 * time.Hour
	// emptyListAge is the shorter lifetime of an empty list, which a server may return while it is still starting up.
	emptyListAge = time.Hour
)

// CacheKey returns the cache key for something, such as a list, that the server has returned to a client with these capabilities.
func (r *Route) CacheKey(what string, capabilities rawjson.Value) []string {
	p := r.source.Current()
	key := []string{p.Identity(), what, r.clientKind(capabilities)}
	switch {
	case r.opener.ForHosts && p.HostRules != nil:
		key = append(key, digest(p.HostRules))
	case p.Held != nil:
		key = append(key, p.Held.ListKey)
	}
	if r.Auth != nil {
		key = append(key, r.Auth.State().ID)
	}
	return key
}

// ListKey returns the Held.ListKey of a server.
func (o *Opener) ListKey(l Leaf) string { return home.Name((&Plan{Leaf: l}).Identity(), o.LoginID(l)) }

// clientKind summarizes the client capabilities that may affect a server's lists, so that equivalent clients share a cache entry. A session does
// the handshake with its own capabilities, so all its clients are of one kind.
func (r *Route) clientKind(capabilities rawjson.Value) string {
	if r.keeper != nil || r.Held != nil {
		return "session"
	}
	names := slices.Concat(capabilities.Without("tasks", "extensions", "experimental").Names(), capabilities.Get("experimental").Names())
	if capabilities.Get("elicitation", "url") != nil {
		names = append(names, "elicitation of URLs")
	}
	slices.Sort(names)
	return fmt.Sprintf("%q %q", names, mcp.Extensions(capabilities))
}

// Store caches a listing if a later command could use it. It skips local servers and sessions, which are as fast to ask as the cache, and pinned
// servers, whose pins are checked against live lists.
func (r *Route) Store(what string, capabilities rawjson.Value, server mcpconn.ServerDetails, listing mcpconn.Listing) {
	if r.needsNoConnection() || r.source.Current().Pins != nil || r.Word == "" && listing.TTL == 0 {
		return
	}
	about := rawjson.NewObject().WithText("protocol", server.Version).With("capabilities", server.Capabilities).With("instructions", server.Instructions).With("info", server.Info)
	if r.Command != nil && listing.TTL > 0 {
		about = about.WithText("environment", r.Fingerprint().Digest())
	}
	cache.Save(cache.Entry{Items: listing.Items, TTL: listing.TTL, About: about}, r.CacheKey(what, capabilities)...)
}

// FreshList returns a cached list whose TTL has not expired, or nil. A command may list different items in another environment or folder, so its
// fingerprint must match too.
func (r *Route) FreshList(list mcp.List, capabilities rawjson.Value) []rawjson.Value {
	if r.needsNoConnection() || r.opener.Record != nil { // A recording must include the list, since the replay will be asked for it.
		return nil
	}
	entry, found := cache.Load(r.CacheKey(list.Name, capabilities)...)
	if !found || entry.Age >= entry.TTL || r.Command != nil && !entry.About.Get("environment").Is(r.Fingerprint().Digest()) {
		return nil
	}
	return entry.Items
}

// Stored returns a cached list, without starting the server. If the server is running in a session, the list is marked as expired, because it is
// better to ask the server.
func (r *Route) Stored(list mcp.List, capabilities rawjson.Value) (group.Listing, bool) {
	if r.needsNoConnection() {
		return group.Listing{}, false
	}
	entry, found := cache.Load(r.CacheKey(list.Name, capabilities)...)
	return group.Listing{
		Items: entry.Items, Expired: entry.Age > lifetimeOf(list, entry) || found && r.opener.Offline == nil && r.opener.stateOf(r.Plan).IsRunning, Protocol: entry.About.Get("protocol").Text(),
		Capabilities: entry.About.Get("capabilities"), Instructions: entry.About.Get("instructions"),
	}, found && entry.About != nil
}

// lifetimeOf returns how long a cached list stays valid. An empty list of tools expires at once: nobody calls a member that has no tools, so
// nothing else would refresh its list.
func lifetimeOf(list mcp.List, entry cache.Entry) time.Duration {
	switch {
	case len(entry.Items) > 0, !entry.About.Get("capabilities", list.Capability).Present():
		return storedListAge
	case list == mcp.Tools():
		return -1
	default:
		return emptyListAge
	}
}

// MayConnect returns an error if the opener is offline, so that only the cache may be used. A group may always connect,
// since it makes this check for each member.
func (r *Route) MayConnect() error {
	if r.opener.Offline == nil || r.needsNoConnection() {
		return nil
	}
	r.opener.Offline()
	return errors.New("none of its lists are cached")
}
