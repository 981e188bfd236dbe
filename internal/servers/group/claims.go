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

// claims is what the members' lists said at one time. It is not modified once it is shared.
type claims struct {
	listings int64
	// listed is by the URIs of resources and of tools' views, and by templates as they are written.
	listed    map[string][]*member
	templates []template
}

type template struct {
	member  *member
	matches func(uri string) bool
}

// currentClaims goes by the lists that are known, and starts nothing.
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
		if pattern, err := uritemplate.New(claim(item.Get("uriTemplate").Text())); err == nil { // One that is not valid matches nothing.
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

// claimants returns the members that list a URI or, if none does, whose templates it fits.
func (cs *claims) claimants(uri string) []*member {
	members := cs.listed[uri]
	if members == nil {
		for _, t := range cs.templates {
			if !slices.Contains(members, t.member) && t.matches(uri) {
				members = append(members, t.member)
			}
		}
	}
	// A member that keeps its names keeps its URIs too.
	if plain := slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m.lead != "" }); len(plain) == 1 {
		return plain
	}
	return members
}

// public returns the URI by which the client can read one of a member's.
func (c *connection) public(m *member, uri string) string {
	_, _, isQualified := links.Unqualify(uri) // It then comes from a group within this one.
	linker := c.uriOwners.owner(uri)
	if isQualified || linker != "" && linker != m.label || slices.ContainsFunc(c.currentClaims().claimants(uri), func(other *member) bool { return other.label != m.label }) {
		return m.qualify(uri)
	}
	return uri
}

// maxLinks bounds each of the two generations of links that are remembered.
const maxLinks = 1 << 16

// uriOwners remembers which member has given out each URI that none lists. It is safe for concurrent use.
type uriOwners struct {
	mu            sync.Mutex
	recent, older map[string]string
}

// owner returns a member's label, or nothing.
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

// claim reports false if another member was first.
func (l *uriOwners) claim(uri, label string) bool {
	const maxURI = 4096 // A longer one holds its own data.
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

// withPublicLinks gives the links in a member's result the URIs by which they can be read back.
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
