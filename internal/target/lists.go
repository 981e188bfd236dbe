package target

// This file keeps a server's lists, bound to its entry and its login.

import (
	"errors"
	"time"

	"mcpq/internal/servers/group"
	"mcpq/internal/store/cache"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// storedListAge is how long a group or a search goes by a list without asking its server.
const storedListAge = 7 * 24 * time.Hour

// CacheKey returns where something that the server has said is kept.
func (r *Route) CacheKey(what string) []string {
	if r.Auth == nil {
		return []string{r.Identity(), what}
	}
	return []string{r.Identity(), what, r.Auth.State().ID}
}

// Store keeps a listing, if a later command could use it. A local server or a session is as quick to ask.
func (r *Route) Store(what string, server mcpconn.Server, listing mcpconn.Listing) {
	if r.Alias != "" || r.Word == "" && listing.TTL == 0 {
		return
	}
	about := rawjson.NewObject().WithText("protocol", server.Version).With("capabilities", server.Capabilities).With("instructions", server.Instructions)
	cache.Save(cache.Entry{Items: listing.Items, TTL: listing.TTL, About: about}, r.CacheKey(what)...)
}

// Stored returns a list that was kept. It starts nothing.
func (r *Route) Stored(list mcp.List) (group.Listing, bool) {
	if r.Alias != "" {
		return group.Listing{}, false
	}
	entry, found := cache.Load(r.CacheKey(list.Name)...)
	return group.Listing{
		Items: entry.Items, Expired: entry.Age > storedListAge, Protocol: entry.About.Get("protocol").Text(),
		Capabilities: entry.About.Get("capabilities"), Instructions: entry.About.Get("instructions"),
	}, found && entry.About != nil
}

// MayConnect fails if only what is stored may be used. A group may always connect, since it asks this of each member.
func (r *Route) MayConnect() error {
	if r.opener.Offline == nil || r.Alias != "" {
		return nil
	}
	r.opener.Offline()
	return errors.New("nothing is stored of it")
}
