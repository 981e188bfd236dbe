package gate

import (
	"crypto/sha256"
	"slices"
	"sync"

	"mcpq/internal/policy"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/links"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// maxLinks is the size of each of a linkSet's two maps. When recent is full it replaces older, so the oldest links are forgotten.
const maxLinks = 1 << 14

// linkedResources remembers which resources each caller's tools have linked to. It is safe for concurrent use.
type linkedResources struct {
	mu       sync.Mutex
	byCaller map[string]*linkSet
}

// A linkSet holds one caller's linked URIs. It stores their hashes, since a URI can be of any length.
type linkSet struct {
	// rule is the caller's rule at the time the tools were called.
	rule          policy.Rule
	recent, older map[[sha256.Size]byte]bool
}

// setOf returns a caller's links. It starts an empty set if the caller's rule for tools has changed. l.mu must be held.
func (l *linkedResources) setOf(c caller.Caller) *linkSet {
	set, rule := l.byCaller[c.Name], c.Rule()
	if set == nil || slices.Contains(set.rule.AsRules().Changes(rule.AsRules()), mcp.ToolsChanged) {
		if l.byCaller == nil {
			l.byCaller = map[string]*linkSet{}
		}
		set = &linkSet{rule: rule}
		l.byCaller[c.Name] = set
	}
	return set
}

func (l *linkedResources) remember(c caller.Caller, result rawjson.Value) {
	links.InResult(result, func(uri string) string {
		l.mu.Lock()
		defer l.mu.Unlock()
		set := l.setOf(c)
		if set.recent == nil || len(set.recent) == maxLinks {
			set.recent, set.older = map[[sha256.Size]byte]bool{}, set.recent
		}
		set.recent[sha256.Sum256([]byte(uri))] = true
		return uri
	})
}

func (l *linkedResources) has(c caller.Caller, uri string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	set, digest := l.setOf(c), sha256.Sum256([]byte(uri))
	return set.recent[digest] || set.older[digest]
}
