package target

import (
	"mcpq/internal/store/background"
	"mcpq/internal/store/config"
)

// Known is a word that can stand for SERVER, or could but for its State.
type Known struct {
	Name   string `json:"name"`
	Target string `json:"target"`
	Source string `json:"source"`
	Host   string `json:"host,omitzero"`
	State  string `json:"state"`
}

const (
	stateUsable   = "ok"
	sourceSession = "session"
)

// IsUsable reports whether the name stands for this server.
func (k Known) IsUsable() bool { return k.State == stateUsable }

// Known returns every server that has a name, in order of precedence. It starts none.
func (r Resolver) Known() ([]Known, error) {
	r, err := r.WithSnapshot()
	var known []Known
	builtIn := Known{Name: Demo, Target: "the built-in server", Source: "built-in", State: stateUsable}
	for _, entry := range r.snapshot.entries {
		known = append(known, Known{entry.Name, entry.Target(), entry.Path, entry.Host, stateOf(entry)})
		if entry.Name == Demo && entry.Usable() {
			builtIn.State = "shadowed"
		}
	}
	if r.ConfigFile != "" {
		return known, err
	}
	sessions, _ := background.All() // With no home there are none.
	for _, session := range sessions {
		if !background.IsKept(session.Name) {
			known = append(known, Known{Name: SessionPrefix + session.Name, Target: session.Server, Source: sourceSession, State: stateUsable})
		}
	}
	return append(known, builtIn), err
}

func stateOf(entry config.Entry) string {
	switch {
	case entry.Untrusted:
		return "untrusted"
	case entry.Disabled():
		return "disabled"
	case entry.Shadowed:
		return "shadowed"
	default:
		return stateUsable
	}
}

// Usable returns a reference to each known server that can be used.
func (r Resolver) Usable() ([]Ref, error) { return r.usable(func(Known) bool { return true }) }

// Distinct is Usable without the names that only repeat others' tools: groups, and the sessions of named servers.
func (r Resolver) Distinct() ([]Ref, error) {
	r, err := r.WithSnapshot()
	if err != nil {
		return nil, err
	}
	return r.usable(func(k Known) bool {
		if k.Source == sourceSession {
			return r.snapshot.usable[k.Target] == nil && !isBuiltIn(k.Target)
		}
		return r.groupBehind(k.Name) == ""
	})
}

func (r Resolver) usable(keep func(Known) bool) (refs []Ref, err error) {
	known, err := r.Known()
	for _, k := range known {
		if k.IsUsable() && keep(k) {
			refs = append(refs, Ref{Word: k.Name})
		}
	}
	return refs, err
}
