package target

// This file finds the entries that would make a group a member of itself.

import (
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"mcpq/internal/store/config"
	"mcpq/internal/system/home"
	"mcpq/internal/wire/weburl"
)

// groupsVariable passes a member's process the keys of the groups that contain it. If the process turns out to be a bridge to one of those
// groups, even behind a wrapper script, it refuses to open the group.
const groupsVariable = "MCPQ_GROUPS"

// EnclosingGroups returns the keys of the groups that have started this process.
func EnclosingGroups() []string {
	return slices.Collect(strings.FieldsSeq(os.Getenv(groupsVariable)))
}

func withGroups(env, within []string) []string {
	if within == nil {
		return env
	}
	return append(slices.Clip(env), groupsVariable+"="+strings.Join(within, " "))
}

func groupKey(alias, configFile string) string { return home.Name(alias, configFile)[:12] }

// groupBehind returns the "group:" word that a name resolves to, directly or through mcpq's own bridge. It returns "" if
// the name is not a group.
func (r Resolver) groupBehind(name string) string {
	for range maxAliases {
		entry, err := r.lookUp(name, nil)
		if err == nil && strings.HasPrefix(entry.Alias, GroupPrefix) {
			return entry.Alias
		}
		bridged := config.Bridged(entry.Command)
		if end := slices.Index(bridged, "--"); end >= 0 {
			bridged = bridged[:end]
		}
		i := slices.IndexFunc(bridged, func(word string) bool { return strings.HasPrefix(word, GroupPrefix) || r.snapshot.usable[word] != nil })
		if i < 0 {
			break
		}
		name = bridged[i]
	}
	return ""
}

// leadsBack reports whether adding the named entry to group would create a cycle: the entry leads to that group, to an enclosing group, or to
// this process's own address. In group:all, every group counts as a cycle.
func (r *Planner) leadsBack(name string, group *Plan) bool {
	if alias := r.resolver.groupBehind(name); alias != "" {
		return group.Alias == AllServers || slices.Contains(group.Within, groupKey(alias, r.resolver.ConfigFile))
	}
	if r.own == nil {
		return false
	}
	entry, _ := r.resolver.lookUp(name, nil) // An unusable entry cannot cause a cycle.
	return slices.ContainsFunc(append([]string{entry.URL, entry.Alias}, entry.Command...), func(word string) bool {
		return word != "" && slices.ContainsFunc(r.own, func(own string) bool { return word == own || isSameListener(word, own) })
	})
}

func isSameListener(address, own string) bool {
	theirs, err := url.Parse(address)
	ours, ownErr := url.Parse(own)
	if err != nil || ownErr != nil || !IsURL(address) || theirs.Port() != ours.Port() {
		return false
	}
	isHere := func(u *url.URL) bool {
		return weburl.IsLoopback(u.Hostname()) || net.ParseIP(u.Hostname()).IsUnspecified()
	}
	return isHere(theirs) && isHere(ours) || strings.EqualFold(theirs.Host, ours.Host) && theirs.Path == ours.Path
}
