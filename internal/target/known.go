package target

import (
	"errors"

	"mcpq/internal/store/background"
	"mcpq/internal/store/config"
	"mcpq/internal/store/vault"
)

// Known describes a named server. Its Name can be used as SERVER if its State allows it.
type Known struct {
	Name   string `json:"name"`
	Target string `json:"target"`
	Source string `json:"source"`
	Host   string `json:"host,omitzero"`
	State  string `json:"state"`
}

const (
	stateUsable   = "ok"
	stateOff      = "off"
	stateMissing  = "missing"
	stateUnset    = "unset"
	stateBroken   = "broken"
	sourceSession = "session"
)

// IsUsable reports whether the name resolves to this server.
func (k Known) IsUsable() bool { return k.State == stateUsable || k.State == stateOff }

// Known returns every server that has a name, in order of precedence. It does not start any.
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
		if known == nil && err == nil {
			r.Warn(r.ConfigFile + ` has no servers; an entry needs a "command" or a "url", under "mcpServers". ` +
				`For a server.json or a bundle, use "mcpq config add NAME --from FILE"`)
		}
		return known, err
	}
	sessions, _ := background.All() // Without a home folder there are no sessions.
	for _, session := range sessions {
		if !background.IsKept(session.Name) {
			known = append(known, Known{Name: SessionPrefix + session.Name, Target: session.Server, Source: sourceSession, State: stateUsable})
		}
	}
	return append(known, builtIn), err
}

// Checked is like Known, but also checks each usable server. Its State shows if its entry is broken, a value is unset or its command is missing.
func (r Resolver) Checked() ([]Known, error) {
	r, err := r.WithSnapshot()
	if err != nil {
		return nil, err
	}
	known, err := r.Known()
	r.Vault = lockedVault{r.Vault}
	for i, k := range known {
		if k.State == stateUsable {
			known[i].State = r.stateOfUse(k.Name)
		}
	}
	return known, err
}

func (r Resolver) stateOfUse(name string) string {
	// Look for the command even if the entry needs an unset variable, unless the variable is the command itself.
	switch entry, err := r.lookUp(name, nil); {
	case len(entry.Command) > 0 && entry.Command[0] != "" && (&Leaf{Connection: entry.Connection}).CheckCommand() != nil:
		return stateMissing
	case errors.Is(err, config.ErrNotSet), errors.Is(err, vault.ErrNotSet):
		return stateUnset
	case err != nil:
		return stateBroken
	default:
		return stateUsable
	}
}

// A lockedVault leaves placeholders as they are, so it never runs a command or accesses the keyring.
type lockedVault struct{ config.Vault }

func (lockedVault) Reveal(placeholder string) (string, error) { return placeholder, nil }

func stateOf(entry config.Entry) string {
	switch {
	case entry.Untrusted:
		return "untrusted"
	case entry.Disabled():
		return "disabled"
	case entry.Shadowed:
		return "shadowed"
	case entry.SwitchedOffIn() != "":
		return stateOff
	default:
		return stateUsable
	}
}

// Usable returns a reference to each known server that can be used, and is not switched off.
func (r Resolver) Usable() ([]Ref, error) { return r.usable(func(Known) bool { return true }) }

// Distinct is like Usable, but omits the names that would only duplicate other servers' tools: groups, and sessions of named servers.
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
		if k.State == stateUsable && keep(k) {
			refs = append(refs, Ref{Word: k.Name})
		}
	}
	return refs, err
}
