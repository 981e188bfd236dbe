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

// groupsVariable tells a member's process of the groups that it is in. If it turns
// out to be a bridge to one of them, behind whatever wrapper, that bridge refuses.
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

// groupBehind returns the word of the group that a name stands for, directly or by way of mcpq's own bridge, or else nothing.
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

// leadsBack reports an entry that is, or reaches, a group or one around it. In the group of all, so does any group.
func (r *Planner) leadsBack(name string, group *Plan) bool {
	if alias := r.resolver.groupBehind(name); alias != "" {
		return group.Alias == AllServers || slices.Contains(group.Within, groupKey(alias, r.resolver.ConfigFile))
	}
	if r.own == nil {
		return false
	}
	entry, _ := r.resolver.lookUp(name, nil) // One that cannot be used leads nowhere.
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
