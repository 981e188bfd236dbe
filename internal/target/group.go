package target

// This file opens a group, and each of its members when the group asks for that.

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/servers/group"
	"mcpq/internal/system/home"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// groupsVariable tells a member's process of the groups that it is in. If it turns
// out to be a bridge to one of them, behind whatever wrapper, that bridge refuses.
const groupsVariable = "MCPQ_GROUPS"

// EnclosingGroups returns the keys of the groups that have started this process.
func EnclosingGroups() []string {
	return slices.Collect(strings.FieldsSeq(os.Getenv(groupsVariable)))
}

func (o *Opener) withGroups(env []string) []string {
	if o.Within == nil {
		return env
	}
	return append(slices.Clip(env), groupsVariable+"="+strings.Join(o.Within, " "))
}

func groupKey(alias, configFile string) string { return home.Name(alias, configFile)[:12] }

func (s *Plan) checkGroup() error {
	login := s.Login
	login.ClientSecret = "" // That may have come from the environment.
	for _, setting := range []struct {
		name  string
		isSet bool
	}{
		{"headers", s.Headers != nil},
		{"variables", s.Env != nil},
		{"login options", rawjson.Of(login).Names() != nil || s.OAuth.Names() != nil},
		{"a folder, a transport and certificates", s.Dir+s.Transport+s.CACert+s.Cert+s.CertKey != "" || s.AllowHTTP},
	} {
		if setting.isSet {
			return fmt.Errorf(`%s belong to a member and not to a group; put them in its entry, with "mcpq config add"`, setting.name)
		}
	}
	if s.MaxName != 0 && s.MaxName < group.ShortestMaxName {
		return fmt.Errorf("--max-name must be at least %d, to leave room for a digest", group.ShortestMaxName)
	}
	return nil
}

func (o *Opener) openGroup(r *Route) (err error) {
	key := groupKey(r.Alias, r.ConfigFile)
	if slices.Contains(o.Within, key) {
		return fault.Usage.Errorf("%s leads back to the group that has started it, and is left out", r)
	}
	members := *o
	members.Within = append(slices.Clip(o.Within), key)
	members.Record = nil
	members.Login.Interactive = false // A member's calls say how to log in.
	if r.roster, err = newRoster(r.Plan, &o.Streams.Secrets, o.Streams.Warn, members.Within); err != nil {
		return err
	}
	first, _ := r.roster.current()
	r.Options.ConnectTimeout = 0 // The group does not wait long for any member, and each has its own limit.
	r.Target = group.Target(group.Options{
		Name: r.String(), ForHosts: o.ForHosts, Version: o.Version, MaxName: r.MaxName, Patience: r.ConnectTimeout, Live: o.Live || r.Pins != nil, Warn: o.Streams.Warn,
		Transient: slices.ContainsFunc(first, func(m member) bool { return m.server != nil && m.server.endsWithItsClient() }),
		Roster:    members.describe(r.roster),
	})
	return nil
}

func (s *Plan) endsWithItsClient() bool { return s.URL == "" && !s.IsSession() && !s.IsKept() }

// describe returns the roster in the group's terms.
func (o *Opener) describe(r *roster) func() ([]group.Member, int) {
	return func() ([]group.Member, int) {
		members, revision := r.current()
		described := make([]group.Member, len(members))
		for i, m := range members {
			depth := 0
			if m.server != nil && (m.server.IsGroup() || m.server.IsSession()) {
				depth = 1
			}
			described[i] = group.Member{
				Depth: depth,
				Name:  m.name, Prefix: m.prefix(), Version: m.version,
				Stored: func(list mcp.List, capabilities rawjson.Value) (group.Listing, bool) {
					return o.storedOf(m, list, capabilities)
				},
				Open: func(ctx context.Context) (group.Server, error) { return o.openMember(ctx, m) },
			}
		}
		return described, revision
	}
}

func (o *Opener) storedOf(m member, list mcp.List, capabilities rawjson.Value) (group.Listing, bool) {
	if m.err != nil || m.server.Alias != "" {
		return group.Listing{}, false
	}
	route, err := o.Open(m.server)
	if err != nil { // The member then has to be started, which says why it cannot be.
		return group.Listing{}, false
	}
	defer route.Close()
	return route.Stored(list, capabilities)
}

func (o *Opener) openMember(ctx context.Context, m member) (group.Server, error) {
	if m.err != nil {
		return group.Server{}, m.err
	}
	route, err := o.Open(m.server)
	if err != nil {
		return group.Server{}, err
	}
	if err := cmp.Or(route.MayConnect(), route.Wake(ctx)); err != nil {
		route.Close()
		return group.Server{}, err
	}
	route.Options.Patience = route.patience()
	return group.Server{
		Target: route.Target, Options: route.Options, ListTimeout: route.ConnectLimit(), Timeout: route.Timeout, Store: route.Store, Close: route.Close,
	}, nil
}

// OfferAt says by which addresses or SERVER words this process will be reached. A group leaves out the entries that name one.
func (r *Route) OfferAt(addresses ...string) {
	if r.roster != nil {
		r.roster.leaveOut(addresses)
	}
}

// TakesInEveryServer reports whether the route is group:all, or has that for a member.
func (r *Route) TakesInEveryServer() bool {
	if r.roster == nil {
		return false
	}
	members, _ := r.roster.current()
	return r.Alias == AllServers || slices.ContainsFunc(members, func(m member) bool { return m.server != nil && m.server.Alias == AllServers })
}

// Members returns those of a group's members that can be used.
func (r *Route) Members() (servers []*Plan) {
	members, _ := r.roster.current()
	for _, m := range members {
		if m.server != nil {
			servers = append(servers, m.server)
		}
	}
	return servers
}
