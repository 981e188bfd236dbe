package target

import (
	"context"
	"slices"
	"strings"
)

// Servers maps the name of each real server that a call on the route can reach to its identity, without credentials. It looks inside groups and sessions. If tool is
// set, it omits the group members whose prefix does not match the tool's name.
func (r *Route) Servers(ctx context.Context, tool string) map[string]string {
	all := map[string]string{}
	r.addServers(ctx, all, r.source, "the server", tool)
	return all
}

func (r *Route) addServers(ctx context.Context, all map[string]string, source planSource, name, tool string) {
	inner := &Route{Plan: r.Plan, opener: r.opener, source: source, sessions: r.sessions}
	if inner.enterSessions(ctx) != nil { // No call reaches a session that is not running.
		return
	}
	switch p := inner.source.Current(); {
	case p.Failure != nil:
	case p.Held != nil:
		all[name] = p.Held.IdentityWithoutCredentials
	case !p.IsGroup():
		all[name] = p.Leaf.IdentityWithoutCredentials()
	default:
		hasOther := func(m *Plan) bool { return m.prefix() != "" && !strings.HasPrefix(tool, m.prefix()+"__") }
		members := slices.DeleteFunc(slices.Clone(p.Members), hasOther)
		if !slices.ContainsFunc(members, func(m *Plan) bool { return m.prefix() != "" }) { // The group may have sanitized or shortened the name.
			members = p.Members
		}
		for _, m := range members {
			inner.addServers(ctx, all, newMemberSource(inner.source, m), m.Word+" in "+name, "")
		}
	}
}
