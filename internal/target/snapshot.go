package target

import (
	"sync"

	"mcpq/internal/store/config"
)

// A snapshot is the config files as they were at one time. It is not modified.
type snapshot struct {
	entries []config.Entry
	usable  map[string]*config.Entry
	// credentialVariables returns the names of those from which any entry takes a credential.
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

// WithSnapshot returns a resolver that has read the files once, for however many servers.
func (r Resolver) WithSnapshot() (Resolver, error) {
	if r.snapshot != nil {
		return r, nil
	}
	entries, err := r.Finder().All()
	r.snapshot = newSnapshot(entries)
	return r, err
}
