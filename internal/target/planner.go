package target

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"mcpq/internal/base/fault"
	"mcpq/internal/policy"
	"mcpq/internal/store/config"
	"mcpq/internal/system/sandbox"
)

// A Planner updates a plan's rules, and a group's members, when the config files change. It is safe for concurrent use.
type Planner struct {
	// first is the plan as originally resolved. Later edits do not change its connection settings.
	first *Plan
	// within has the keys of the groups that have started this process.
	within []string
	warn   func(string)
	plan   atomic.Pointer[Plan]

	mu       sync.Mutex
	resolver Resolver
	watcher  *config.Watcher
	// own holds the addresses at which this process is reached.
	own []string
	// warned holds the warnings from the previous read of the files, and warnings holds those from the current read.
	warned, warnings []string
}

// NewPlanner returns a planner for p. For a group, it reads the config files at once. An unknown member that was typed on the command line is
// probably a typo, so it is an error. An unknown member in a config entry, or after a later edit, is only left out.
func NewPlanner(p *Plan, vault config.Vault, warn func(string), within []string) (*Planner, error) {
	r := &Planner{first: p, within: within, warn: warn}
	if r.plan.Store(p); p.Source == nil {
		return r, nil
	}
	r.resolver = Resolver{ConfigFile: p.Source.ConfigFile, Vault: vault, Warn: func(line string) { r.warnings = append(r.warnings, line) }}
	r.watcher = r.resolver.Finder().Watch()
	if !p.IsGroup() {
		return r, nil
	}
	if slices.Contains(within, groupKey(p.Alias, p.Source.ConfigFile)) {
		return r, fault.Usage.Errorf("%s leads back to the group that has started it, and is left out", p)
	}
	err := r.read(p.Word == p.Alias)
	r.report(r.takeNews())
	return r, err
}

// Current returns the latest plan. The pointer changes after each edit and after each login.
func (r *Planner) Current() *Plan { return r.plan.Load() }

// Refresh reads the files again if they have changed.
func (r *Planner) Refresh() {
	r.update(func() bool { return r.watcher.Changed() })
}

// Recheck is like Refresh, but also reads the files if the plan is outdated. The cause may be gone, as when a missing file is back.
func (r *Planner) Recheck() {
	r.update(func() bool { return r.watcher.Changed() || r.Current().firstOutdated() != nil })
}

// OfferAt records the addresses or SERVER words at which this process will be reached. A group leaves out the entries that point to any of them.
func (r *Planner) OfferAt(addresses ...string) {
	r.update(func() bool {
		r.own = addresses
		return true
	})
}

func (r *Planner) update(isNeeded func() bool) {
	if r.watcher == nil {
		return
	}
	r.mu.Lock()
	if isNeeded() {
		if err := r.read(false); err != nil {
			r.resolver.Warn(fmt.Sprintf("%v; %s keeps its previous settings", err, r.first))
		}
	}
	news := r.takeNews()
	r.mu.Unlock()
	r.report(news)
}

// takeNews returns the warnings that are new since the previous read of the files.
func (r *Planner) takeNews() (news []string) {
	if r.warnings == nil {
		return nil
	}
	news = slices.DeleteFunc(slices.Clone(r.warnings), func(line string) bool { return slices.Contains(r.warned, line) })
	r.warned, r.warnings = r.warnings, nil
	return news
}

func (r *Planner) report(news []string) {
	for _, line := range news {
		r.warn(line)
	}
}

func (r *Planner) read(isStrict bool) error {
	r.warnings = []string{}
	entries, err := r.watcher.All()
	if !r.first.IsGroup() { // Most warnings about the files do not concern a single server.
		r.warnings = slices.DeleteFunc(r.warnings, func(line string) bool { return !strings.Contains(line, config.StaysInUse) })
	}
	if err != nil {
		return err
	}
	r.resolver.snapshot = newSnapshot(entries)
	entry, err := r.resolver.lookUp(r.first.Word, nil)
	if err != nil {
		r.plan.Store(r.Current().despite(err, overlay(r.first.Source.Given, entry)))
		return err
	}
	now, next := overlay(r.first.Source.Given, entry), *r.first
	next.Rules, next.HostRules, next.Pins = now.Rules, now.HostRules, now.Pins
	leaf := newLeaf(next.Word, now.Connection)
	switch leaf.confine(now); {
	case next.IsGroup() && leaf.Kind != KindGroup:
		return fault.Usage.Errorf("%s is no longer a group", next.Word)
	case next.IsGroup():
		next.Alias, next.Path, next.Keep, next.Within = leaf.Alias, leaf.Path, now.Keep, r.within
		err = (&expansion{Planner: r, isStrict: isStrict}).addMembers(&next, r.Current(), now.Connection)
	case !sameServer(leaf.Connection, next.Connection):
		next.Outdated = "its entry or a secret has changed"
		next.refuseUnlessWithin(now.Sandbox)
		r.resolver.Warn(fmt.Sprintf("%s: %s; its rules are in effect, and the rest needs this bridge or session to be stopped and started again", next.Word, next.Outdated))
	}
	if err == nil {
		r.plan.Store(&next)
	}
	return err
}

// despite returns the plan to go on with when its entry can no longer be used, as when it needs a variable that this process
// does not have. The entry's rules and pins must hold even so, and are added.
func (p *Plan) despite(err error, entry config.Settings) *Plan {
	next := *p
	next.Outdated = err.Error()
	next.refuseUnlessWithin(entry.Sandbox)
	for _, rule := range entry.Rules {
		next.addRule(rule)
	}
	for _, pin := range entry.Pins {
		if !slices.Contains(next.Pins, pin) {
			next.Pins, next.Version = append(slices.Clip(next.Pins), pin), digest([]any{next.Version, pin})
		}
	}
	return &next
}

func (p *Plan) addRule(rule *policy.Rule) {
	if !slices.ContainsFunc(p.Rules, func(had *policy.Rule) bool { return digest(had) == digest(rule) }) {
		p.Rules, p.Version = append(slices.Clip(p.Rules), rule), digest([]any{p.Version, rule})
	}
}

// refuseUnlessWithin hides all that the server offers if its entry now asks for a narrower sandbox than it runs in.
func (p *Plan) refuseUnlessWithin(wanted *sandbox.Policy) {
	if p.startsProcesses() && !p.Sandbox.IsWithin(wanted) {
		p.Outdated += "; all its calls are refused, since it does not run in the entry's sandbox"
		p.addRule(&policy.Rule{AllowTools: []string{}, AllowPrompts: []string{}, AllowResources: []string{}})
	}
}

func sameServer(a, b config.Connection) bool {
	a.ConnectTimeout, a.MaxMessage = b.ConnectTimeout, b.MaxMessage
	return digest(inOrder(a)) == digest(inOrder(b))
}

// inOrder sorts a connection's variables and headers, for comparing it with another.
func inOrder(c config.Connection) config.Connection {
	c.Env, c.Headers = slices.Sorted(slices.Values(c.Env)), slices.Sorted(slices.Values(c.Headers))
	return c
}
