package target

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/store/config"
	"mcpq/internal/system/home"
	"mcpq/internal/wire/secret"
)

const maxMembers = 2000

// A member is a server of a group, or else why its entry cannot be used.
type member struct {
	name   string
	server *Plan
	err    error
	// version is a digest of the rest.
	version string
}

func (m member) prefix() string {
	if m.server != nil && m.server.Prefix != nil {
		return *m.server.Prefix
	}
	return strings.TrimPrefix(m.name, SessionPrefix)
}

// A roster keeps a group's members in step with the config files. It is safe for concurrent use.
type roster struct {
	word string
	// within is the keys of this group and of those around it.
	within []string
	warn   func(string)
	// keep is the least time for which each member is kept.
	keep time.Duration

	mu       sync.Mutex
	resolver Resolver
	watcher  *config.Watcher
	// alias is the group's word as its entry last had it.
	alias string
	// own is the addresses of this process.
	own      []string
	members  []member
	revision int
	// warned holds the warnings of the last reading, and warnings those of the one under way.
	warned, warnings []string
}

// newRoster fails for a member that was typed and stands for nothing, which is likely a slip. Later, or in an entry, such a one is only left out.
func newRoster(group *Plan, secrets *secret.Set, warn func(string), within []string) (*roster, error) {
	r := &roster{word: group.Word, alias: group.Alias, within: within, warn: warn}
	r.resolver = Resolver{ConfigFile: group.ConfigFile, Secrets: secrets, Warn: func(line string) { r.warnings = append(r.warnings, line) }}
	if group.Keep != nil {
		r.keep = *group.Keep
	}
	r.resolver.ConnectTimeout, r.resolver.MaxMessage = group.ConnectTimeout, group.MemberMaxMessage
	r.watcher = r.resolver.Finder().Watch()
	err := r.read()
	r.report(r.takeNews())
	return r, err
}

func (r *roster) current() ([]member, int) {
	r.mu.Lock()
	if r.watcher.Changed() {
		r.readAgain()
	}
	members, revision, news := r.members, r.revision, r.takeNews()
	r.mu.Unlock()
	r.report(news)
	return members, revision
}

func (r *roster) leaveOut(addresses []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.own = addresses
	r.readAgain()
}

func (r *roster) readAgain() {
	r.revision++
	if err := r.read(); err != nil {
		r.resolver.Warn(err.Error() + "; the group stays as it was")
	}
}

// takeNews returns the warnings that the reading before did not have too.
func (r *roster) takeNews() (news []string) {
	if r.warnings == nil {
		return nil
	}
	news = slices.DeleteFunc(slices.Clone(r.warnings), func(line string) bool { return slices.Contains(r.warned, line) })
	r.warned, r.warnings = r.warnings, nil
	return news
}

func (r *roster) report(news []string) {
	for _, line := range news {
		r.warn(line)
	}
}

func (r *roster) read() error {
	r.warnings = []string{}
	entries, err := r.watcher.All()
	if err != nil {
		return err
	}
	r.resolver.snapshot = newSnapshot(entries)
	names, err := r.names()
	if err != nil {
		return err
	}
	last := make(map[string]member, len(r.members))
	for _, m := range r.members {
		last[m.name] = m
	}
	var members []member
	for _, name := range names {
		if m, isMember := r.resolve(name, last[name]); isMember {
			members = append(members, m)
		}
	}
	if len(members) > maxMembers {
		return fault.Usage.Errorf("a group may have up to %d members, and this one has %d", maxMembers, len(members))
	}
	if r.members = members; members == nil {
		r.resolver.Warn(r.word + ` has no members; "mcpq list" shows the entries`)
	}
	return nil
}

func (r *roster) names() (names []string, err error) {
	switch group, err := r.resolver.lookUp(r.word, nil); {
	case err != nil:
		return nil, err
	case !strings.HasPrefix(group.Alias, GroupPrefix):
		return nil, fault.Usage.Errorf("%s is no longer a group", r.word)
	default:
		r.alias = group.Alias
	}
	if r.alias == AllServers {
		for _, entry := range r.resolver.snapshot.entries {
			if entry.Usable() && IsName(entry.Name) && entry.SwitchedOffIn() == "" {
				names = append(names, entry.Name)
			}
		}
		return names, nil
	}
	seen := map[string]bool{}
	for name := range strings.SplitSeq(strings.TrimPrefix(r.alias, GroupPrefix), ",") {
		name = strings.TrimSpace(name)
		switch exists, err := r.exists(name); {
		case err != nil:
			return nil, err
		case exists && !seen[name]:
			names, seen[name] = append(names, name), true
		}
	}
	return names, nil
}

func (r *roster) exists(name string) (bool, error) {
	snapshot := r.resolver.snapshot
	switch entry := snapshot.usable[name]; {
	case entry != nil && entry.SwitchedOffIn() != "":
		r.resolver.Warn(fmt.Sprintf("server %q is left out, since it is switched off in %s", name, entry.SwitchedOffIn()))
		return false, nil
	case entry != nil, name == Demo, strings.HasPrefix(name, SessionPrefix):
		return true, nil
	case !IsName(name):
		return false, fault.Usage.Errorf(`a member is an entry's name, demo or @NAME, as in group:a,b; give any other server a name with "mcpq config add"`)
	}
	isOff := func(entry config.Entry) bool { return entry.Name == name && (entry.Disabled() || entry.Untrusted) }
	err := r.resolver.unknownServer(name)
	if r.revision == 0 && r.word == r.alias && !slices.ContainsFunc(snapshot.entries, isOff) {
		return false, err
	}
	r.resolver.Warn(fmt.Sprintf("%s goes without a member: %v", r.word, err))
	return false, nil
}

// resolve keeps a member as it last was if an edit has broken its entry.
func (r *roster) resolve(name string, last member) (m member, isMember bool) {
	if r.leadsBack(name) {
		return m, false
	}
	m.name = name
	if m.server, m.err = r.resolver.Resolve(Ref{Word: name}); m.err != nil && last.server != nil {
		r.resolver.Warn(m.err.Error() + "; the member stays as it was")
		return last, true
	}
	if m.err != nil {
		m.server = nil
	} else {
		m.server = m.server.Offered()
		if r.keep > 0 {
			m.server.Keep = new(max(r.keep, *cmp.Or(m.server.Keep, &r.keep)))
		}
	}
	whole, _ := json.Marshal(m.server) // A Server is plain data.
	m.version = home.Name(string(whole), fmt.Sprint(m.err))
	return m, true
}
