package target

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"mcpq/internal/servers/group"
	"mcpq/internal/store/background"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// This file opens a group. Each member is opened later, when the group needs it.

func (l *Leaf) checkGroup() error {
	for _, setting := range []struct {
		name  string
		isSet bool
	}{
		{"headers", l.Headers != nil || l.HeaderCommand.Line != ""},
		{"variables", l.Env != nil || l.Unset != nil || l.CleanEnv},
		{"login options", l.hasLoginOptions()},
		{"a folder, a transport and certificates", l.Dir+l.Transport+l.CACert+l.Cert+l.CertKey != "" || l.AllowHTTP},
	} {
		if setting.isSet {
			return fmt.Errorf(`%s belong to a member and not to a group; put them in its entry, with "mcpq config add"`, setting.name)
		}
	}
	return nil
}

func (r *Route) openGroup(p *Plan) {
	o, members := r.opener, *r.opener
	members.Record, members.WithoutRules, members.WithoutPins, members.isForMember = nil, false, false, true
	members.Login.Interactive = false // Calls to a member fail with instructions for logging in.
	members.sessions = r.sessions
	r.Options.ConnectTimeout = 0 // Each member has its own timeout, and the group never waits long for one.
	r.Target = group.Target(group.Options{
		Name: r.String(), Version: o.Version, ForHosts: o.ForHosts, Live: o.Live || p.Pins != nil, Warn: o.Streams.Warn,
		MaxName: p.MaxName, ListWait: cmp.Or(r.ConnectTimeout, p.ConnectTimeout),
		Transient: slices.ContainsFunc(p.Leaves(), (*Plan).endsWithItsClient),
		Roster:    (&roster{opener: &members, source: r.source}).current,
	})
}

// A roster provides a group with its current list of members. It is safe for concurrent use.
type roster struct {
	opener *Opener
	source planSource

	mu       sync.Mutex
	plan     *Plan
	members  []group.Member
	revision int
}

func (r *roster) current() ([]group.Member, int) {
	r.source.Refresh()
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.source.Current(); p != r.plan {
		r.plan, r.members, r.revision = p, nil, r.revision+1
		allowed := p.Rules.Servers()
		for _, m := range p.Members {
			// The gate would refuse requests to the other members anyway. Leaving them out avoids starting them for the handshake.
			if allowed == nil || slices.Contains(allowed, m.Word) {
				r.members = append(r.members, r.describe(m))
			}
		}
	}
	return r.members, r.revision
}

func (r *roster) describe(m *Plan) group.Member {
	version := m.Version
	if m.Held != nil {
		version += m.Held.Key
	}
	return group.Member{
		Name: m.Word, Prefix: m.prefix(), Version: version, Depth: m.depth(),
		Stored: func(list mcp.List, capabilities rawjson.Value) (group.Listing, bool) {
			return r.stored(m, list, capabilities)
		},
		IsInUse: func() bool { return slices.ContainsFunc(m.Leaves(), r.isInUse) },
		Open:    func(ctx context.Context) (group.Dialer, error) { return r.open(ctx, m) },
	}
}

func (r *roster) isInUse(leaf *Plan) bool {
	if !leaf.IsSession() {
		return r.opener.stateOf(leaf).WasUsed
	}
	slot, err := background.Named(leaf.Path)
	return err == nil && slot.WasUsed()
}

func (r *roster) stored(m *Plan, list mcp.List, capabilities rawjson.Value) (group.Listing, bool) {
	if m.Failure != nil || m.needsNoConnection() {
		return group.Listing{}, false
	}
	route, err := r.opener.open(context.Background(), newMemberSource(r.source, m)) // Only opening a session can block, and this is none.
	if err != nil {                                                                 // Starting the member will report the error.
		return group.Listing{}, false
	}
	defer route.Close()
	return route.Stored(list, capabilities)
}

func (r *roster) open(ctx context.Context, m *Plan) (group.Dialer, error) {
	if m.Failure != nil {
		return group.Dialer{}, m.Failure
	}
	route, err := r.opener.open(ctx, newMemberSource(r.source, m))
	if err != nil {
		return group.Dialer{}, err
	}
	if err = route.MayConnect(); err == nil {
		err = route.Wake(ctx)
	}
	if err != nil {
		route.Close()
		return group.Dialer{}, err
	}
	route.Options.RetryFor = route.retryTime()
	return group.Dialer{
		Target: route.Target, Options: route.Options, ListTimeout: route.ConnectLimit(), Timeout: route.Timeout, Store: route.Store, Close: route.Close,
	}, nil
}

// OfferAt calls Planner.OfferAt if the route is a group.
func (r *Route) OfferAt(addresses ...string) {
	if r.IsGroup() {
		r.planner.OfferAt(addresses...)
	}
}

// TakesInEveryServer reports whether the route is group:all, or has group:all as a direct member.
func (r *Route) TakesInEveryServer() bool {
	p := r.source.Current()
	return p.Alias == AllServers || slices.ContainsFunc(p.Members, func(m *Plan) bool { return m.Alias == AllServers })
}

// Members returns the usable servers of a group, including those of nested groups.
func (r *Route) Members() []*Plan { return r.source.Current().Leaves() }

func (l *Leaf) hasLoginOptions() bool {
	login := l.Login
	login.ClientSecret = "" // That may have come from the environment.
	return rawjson.Of(login).Names() != nil || l.OAuth.Names() != nil
}
