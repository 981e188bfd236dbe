package target

import (
	"sync"

	"mcpq/internal/store/config"
)

// A snapshot holds the entries of the config files at one point in time. It is immutable.
type snapshot struct {
	entries []config.Entry
	usable  map[string]*config.Entry
	// credentialVariables returns the names of the variables from which any entry reads a credential.
	credentialVariables func() map[string]bool
}

func newSnapshot(entries []config.Entry) *snapshot {
	s := &snapshot{entries: entries, usable: make(map[string]*config.Entry, len(entries))}
	s.credentialVariables = sync.OnceValue(func() map[string]bool {
		names := map[string]bool{}
		for _, entry := range entries {
			for _, name := range entry.CredentialVariables() {
				names[name] = true
			}
		}
		return names
	})
	for i, entry := range entries {
		if entry.Usable() {
			s.usable[entry.Name] = &entries[i]
		}
	}
	return s
}

// WithSnapshot returns a resolver that reads the config files once, and reuses them for every lookup.
func (r Resolver) WithSnapshot() (Resolver, error) {
	if r.snapshot != nil {
		return r, nil
	}
	entries, err := r.Finder().All()
	r.snapshot = newSnapshot(entries)
	return r, err
}
