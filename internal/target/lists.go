package target

// This file keeps a server's lists, bound to its entry and its login.

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"mcpq/internal/servers/group"
	"mcpq/internal/store/cache"
	"mcpq/internal/system/home"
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

// Store keeps a listing, if a later command could use it. A local server or a session is as quick to ask, and a pin goes by live lists.
func (r *Route) Store(what string, server mcpconn.Server, listing mcpconn.Listing) {
	if r.Alias != "" || r.Pins != nil || r.Word == "" && listing.TTL == 0 {
		return
	}
	about := rawjson.NewObject().WithText("protocol", server.Version).With("capabilities", server.Capabilities).With("instructions", server.Instructions)
	if r.Command != nil && listing.TTL > 0 {
		about = about.WithText("surroundings", Surroundings())
	}
	cache.Save(cache.Entry{Items: listing.Items, TTL: listing.TTL, About: about}, r.CacheKey(what)...)
}

// Surroundings returns a digest of the folder and the variables that a server would inherit.
func Surroundings() string {
	folder, _ := os.Getwd() // Commands without a current folder have that in common.
	environment := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		// A shell changes the first three by itself, and mcpq sets the others for what it starts.
		return slices.Contains([]string{"_", "SHLVL", "OLDPWD", "MCPQ_CHILD", groupsVariable}, name)
	})
	slices.Sort(environment)
	return home.Name(append(environment, folder)...)
}

// Vouched returns a list for as long as its server allows it to be relied on. A
// process may list other things in other surroundings, so those must be the same.
func (r *Route) Vouched(list mcp.List) []rawjson.Value {
	if r.Alias != "" || r.opener.Record != nil { // A replay will be asked for the list.
		return nil
	}
	entry, found := cache.Load(r.CacheKey(list.Name)...)
	if !found || entry.Age >= entry.TTL || r.Command != nil && !entry.About.Get("surroundings").Is(Surroundings()) {
		return nil
	}
	return entry.Items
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
