package target

import "mcpq/internal/store/config"

// A snapshot is the config files as they were at one time. It is not modified.
type snapshot struct {
	entries []config.Entry
	usable  map[string]*config.Entry
}

func newSnapshot(entries []config.Entry) *snapshot {
	s := &snapshot{entries, make(map[string]*config.Entry, len(entries))}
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
