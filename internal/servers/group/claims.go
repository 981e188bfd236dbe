package group

// This file decides which member a URI belongs to.

import (
	"bytes"
	"slices"
	"sync"

	"github.com/yosida95/uritemplate/v3"

	"mcpq/internal/wire/links"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

func (m *member) qualify(uri string) string { return links.Qualify(m.label, uri) }

// claims is an index of the URIs that the members listed at one point in time. It is not modified once it is shared.
type claims struct {
	listings int64
	// listed maps a URI to the members that list it. Its keys are resource URIs, the URIs of tools' views, and unexpanded templates.
	listed    map[string][]*member
	templates []template
}

type template struct {
	member  *member
	matches func(uri string) bool
}

// currentClaims returns the index, and rebuilds it if a list has changed. It uses only cached lists, and starts no member.
func (c *connection) currentClaims() *claims {
	c.claimsMu.Lock()
	defer c.claimsMu.Unlock()
	if now := c.listings.Load(); c.claims == nil || c.claims.listings != now {
		c.claims = &claims{listings: now, listed: map[string][]*member{}}
		for _, m := range c.members() {
			c.claims.addThoseOf(m)
		}
	}
	return c.claims
}

func (cs *claims) addThoseOf(m *member) {
	claim := func(uri string) string {
		if !slices.Contains(cs.listed[uri], m) {
			cs.listed[uri] = append(cs.listed[uri], m)
		}
		return uri
	}
	for _, tool := range m.knownItems(mcp.Tools()) {
		links.InViews(tool, claim)
	}
	for _, resource := range m.knownItems(mcp.Resources()) {
		claim(resource.Get("uri").Text())
	}
	for _, item := range m.knownItems(mcp.Templates()) {
		if pattern, err := uritemplate.New(claim(item.Get("uriTemplate").Text())); err == nil { // Skip invalid templates.
			cs.templates = append(cs.templates, template{m, func(uri string) bool { return pattern.Regexp().MatchString(uri) }})
		}
	}
}

func (m *member) knownItems(kind mcp.List) []rawjson.Value {
	if known := m.known(kind); known != nil {
		return known.Items
	}
	return nil
}

// claimants returns the members that list a URI. If there are none, it returns the members that have a matching template.
func (cs *claims) claimants(uri string) []*member {
	members := cs.listed[uri]
	if members == nil {
		for _, t := range cs.templates {
			if !slices.Contains(members, t.member) && t.matches(uri) {
				members = append(members, t.member)
			}
		}
	}
	// If exactly one of them has no prefix, that member wins: its URIs stay unchanged, like its names.
	if plain := slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m.prefix != "" }); len(plain) == 1 {
		return plain
	}
	return members
}

// public returns the URI that the client must use for a member's resource. It is qualified with the member's label if it would be ambiguous.
func (c *connection) public(m *member, uri string) string {
	_, _, isQualified := links.Unqualify(uri) // A qualified URI comes from a nested group.
	linker := c.uriOwners.owner(uri)
	if isQualified || linker != "" && linker != m.label || slices.ContainsFunc(c.currentClaims().claimants(uri), func(other *member) bool { return other.label != m.label }) {
		return m.qualify(uri)
	}
	return uri
}

// maxLinks is the size of each of the two maps in uriOwners. When recent is full it replaces older, so the oldest links are forgotten.
const maxLinks = 1 << 16

// uriOwners remembers which member returned each URI that no member lists. It is safe for concurrent use.
type uriOwners struct {
	mu            sync.Mutex
	recent, older map[string]string
}

// owner returns the label of the member that owns a URI, or "" if none is known.
func (l *uriOwners) owner(uri string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.find(uri)
}

func (l *uriOwners) find(uri string) string {
	if label, found := l.recent[uri]; found {
		return label
	}
	return l.older[uri]
}

// claim records a member as the owner of a URI. It returns false if another member already owns it.
func (l *uriOwners) claim(uri, label string) bool {
	const maxURI = 4096 // A longer URI is assumed to embed its data, and is not remembered.
	l.mu.Lock()
	defer l.mu.Unlock()
	if owner := l.find(uri); owner != "" && owner != label {
		return false
	}
	if l.recent == nil || len(l.recent) == maxLinks {
		l.recent, l.older = map[string]string{}, l.recent
	}
	if len(uri) <= maxURI {
		l.recent[uri] = label
	}
	return true
}

// withPublicLinks rewrites the links in a member's result to URIs that the client can read through the group.
func (c *connection) withPublicLinks(m *member, result rawjson.Value) rawjson.Value {
	if !bytes.Contains(result, []byte(`"uri"`)) && !bytes.Contains(result, []byte(`resourceUri"`)) {
		return result
	}
	return links.InResult(result, func(uri string) string {
		if c.currentClaims().claimants(uri) == nil && !c.uriOwners.claim(uri, m.label) {
			return m.qualify(uri)
		}
		return c.public(m, uri)
	})
}
