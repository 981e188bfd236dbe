package target

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/store/config"
	"mcpq/internal/system/sandbox"
	"mcpq/internal/wire/frame"
)

// This file resolves the members of a group, including those of nested groups.

// maxMembers limits the total number of members of a group, including those of nested groups.
const maxMembers = 2000

// An expansion is one pass that resolves a group's members. The planner's lock is held throughout.
type expansion struct {
	*Planner
	// isStrict makes an unknown member name an error instead of a warning.
	isStrict bool
	count    int
}

// addMembers fills in the members of a group's plan. last is the group's plan before the config was edited, or nil. Members inherit the settings
// in limits, and are kept running for at least the group's Keep.
func (e *expansion) addMembers(group, last *Plan, limits config.Connection) error {
	group.Members, group.Within = nil, append(slices.Clip(group.Within), groupKey(group.Alias, e.resolver.ConfigFile))
	names, err := e.names(group)
	if err != nil {
		return err
	}
	e.isStrict = false
	resolver := e.resolver
	resolver.ConnectTimeout, resolver.MaxMessage = limits.ConnectTimeout, limits.MaxMessage
	before := map[string]*Plan{}
	for _, m := range cmp.Or(last, group).Members {
		before[m.Word] = m
	}
	for _, name := range names {
		if e.leadsBack(name, group) {
			continue
		}
		if e.count++; e.count > maxMembers {
			return fault.Usage.Errorf("a group may have up to %d members, counting those of the groups within it", maxMembers)
		}
		group.Members = append(group.Members, e.member(resolver, name, group, before[name], limits.Sandbox))
	}
	if group.Members == nil {
		e.resolver.Warn(group.Word + ` has no members; "mcpq list" shows the entries`)
	}
	return nil
}

// member resolves one member. If an edit has broken the member's entry, it returns the previous plan, last.
func (e *expansion) member(resolver Resolver, name string, group, last *Plan, confinement *sandbox.Policy) *Plan {
	m, err := resolver.resolveMember(name, confinement)
	if err == nil {
		m.Source, m.Within, m.Rules, m.HostRules = nil, group.Within, slices.Concat(m.Rules, m.HostRules), nil
		if group.Keep != nil && *group.Keep > 0 {
			m.Keep = new(max(*group.Keep, *cmp.Or(m.Keep, group.Keep)))
		}
		if m.Version = versionOf(*m); m.IsGroup() {
			limits := config.Connection{ConnectTimeout: m.ConnectTimeout, MaxMessage: resolver.MaxMessage, Sandbox: m.Sandbox}
			if m.MaxMessage != frame.DefaultLimit {
				limits.MaxMessage = m.MaxMessage
			}
			err = e.addMembers(m, last, limits)
		}
	}
	switch {
	case err == nil:
		return m
	case last != nil && last.Failure == nil:
		e.resolver.Warn(err.Error() + "; the member keeps its previous settings")
		entry, _ := resolver.lookUp(name, nil) // The warning has the error.
		return last.despite(err, entry)
	default:
		return &Plan{Leaf: Leaf{Word: name}, Failure: fault.Describe(fault.ForOperator(err, "its entry cannot be used")), Version: err.Error()}
	}
}

// versionOf returns a digest that changes when a member has to be replaced. It omits Within and Withheld, which depend on other groups and
// entries. For a nested group it also omits the member list and Keep, which that group updates by itself.
func versionOf(m Plan) string {
	if m.Within, m.Withheld = nil, nil; m.IsGroup() {
		m.Alias, m.Path, m.Keep = "", "", nil
	}
	return digest(m)
}

func (e *expansion) names(group *Plan) (names []string, err error) {
	if group.Alias == AllServers {
		for _, entry := range e.resolver.snapshot.entries {
			if entry.Usable() && IsName(entry.Name) && entry.SwitchedOffIn() == "" {
				names = append(names, entry.Name)
			}
		}
		return names, nil
	}
	seen := map[string]bool{}
	for name := range strings.SplitSeq(group.Path, ",") {
		name = strings.TrimSpace(name)
		switch exists, err := e.exists(name, group); {
		case err != nil:
			return nil, err
		case exists && !seen[name]:
			names, seen[name] = append(names, name), true
		}
	}
	return names, nil
}

func (e *expansion) exists(name string, group *Plan) (bool, error) {
	snapshot := e.resolver.snapshot
	switch entry := snapshot.usable[name]; {
	case entry != nil && entry.SwitchedOffIn() != "":
		e.resolver.Warn(fmt.Sprintf("server %q is left out, since it is switched off in %s", name, entry.SwitchedOffIn()))
		return false, nil
	case entry != nil, name == Demo, strings.HasPrefix(name, SessionPrefix):
		return true, nil
	case !IsName(name):
		return false, fault.Usage.Errorf(`a member is an entry's name, demo or @NAME, as in group:a,b; give any other server a name with "mcpq config add"`)
	}
	isOff := func(entry config.Entry) bool { return entry.Name == name && (entry.Disabled() || entry.Untrusted) }
	err := e.resolver.unknownServer(name)
	if e.isStrict && !slices.ContainsFunc(snapshot.entries, isOff) {
		return false, err
	}
	e.resolver.Warn(fmt.Sprintf("%s is missing a member: %v", group.Word, err))
	return false, nil
}
