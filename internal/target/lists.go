package target

// This file keeps a server's lists, bound to its entry and its login.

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
	// storedListAge is how long a group or a search goes by a list without asking its server.
	storedListAge = 7 * 24 * time.Hour
	// emptyListAge takes its place for a list with no items, as a server may give while it warms up.
	emptyListAge = time.Hour
)

// CacheKey returns where something is kept that the server has said to a client with these capabilities.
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

// clientKind is the same for the clients that a server has no reason to give different lists. A session greets its server as itself.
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

// Store keeps a listing, if a later command could use it. A local server or a session is as quick to ask, and a pin goes by live lists.
func (r *Route) Store(what string, capabilities rawjson.Value, server mcpconn.ServerDetails, listing mcpconn.Listing) {
	if r.isLocal() || r.source.Current().Pins != nil || r.Word == "" && listing.TTL == 0 {
		return
	}
	about := rawjson.NewObject().WithText("protocol", server.Version).With("capabilities", server.Capabilities).With("instructions", server.Instructions).With("info", server.Info)
	if r.Command != nil && listing.TTL > 0 {
		about = about.WithText("environment", r.Fingerprint().Digest())
	}
	cache.Save(cache.Entry{Items: listing.Items, TTL: listing.TTL, About: about}, r.CacheKey(what, capabilities)...)
}

// FreshList returns a list for as long as its server allows it to be relied on. A
// process may list other things in another environment or folder, so those must be the same.
func (r *Route) FreshList(list mcp.List, capabilities rawjson.Value) []rawjson.Value {
	if r.isLocal() || r.opener.Record != nil { // A replay will be asked for the list.
		return nil
	}
	entry, found := cache.Load(r.CacheKey(list.Name, capabilities)...)
	if !found || entry.Age >= entry.TTL || r.Command != nil && !entry.About.Get("environment").Is(r.Fingerprint().Digest()) {
		return nil
	}
	return entry.Items
}

// Stored returns a list that was kept. It starts nothing. A server that is running in a session is better asked, so its list counts as expired.
func (r *Route) Stored(list mcp.List, capabilities rawjson.Value) (group.Listing, bool) {
	if r.isLocal() {
		return group.Listing{}, false
	}
	entry, found := cache.Load(r.CacheKey(list.Name, capabilities)...)
	return group.Listing{
		Items: entry.Items, Expired: entry.Age > lifetimeOf(list, entry) || found && r.opener.Offline == nil && r.opener.stateOf(r.Plan).IsRunning, Protocol: entry.About.Get("protocol").Text(),
		Capabilities: entry.About.Get("capabilities"), Instructions: entry.About.Get("instructions"),
	}, found && entry.About != nil
}

// lifetimeOf gives no time at all to an empty list of tools. Nobody calls such a member, so nothing else would correct it.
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

// MayConnect fails if only what is stored may be used. A group may always connect, since it asks this of each member.
func (r *Route) MayConnect() error {
	if r.opener.Offline == nil || r.isLocal() {
		return nil
	}
	r.opener.Offline()
	return errors.New("nothing is stored of it")
}
