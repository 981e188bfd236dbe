// Package secret keeps credentials out of what mcpq says.
package secret

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"sync"

	"mcpq/internal/rawjson"
)

const (
	mask = "[redacted]"

	// Shorter values occur in ordinary text, which masking would garble.
	minLength = 6

	// A bridge that runs for months sees many tokens; the oldest are long dead.
	maxKnown = 1024
)

// Set is the credentials that this process has handled. The zero Set is empty,
// and it is safe for concurrent use.
type Set struct {
	mu       sync.Mutex
	known    []string
	replacer *strings.Replacer
}

// Add records credentials, also as they would be spelled in JSON or in a URL.
func (s *Set) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		quoted := rawjson.Quote(value)
		for _, form := range []string{value, string(quoted[1 : len(quoted)-1]), url.QueryEscape(value)} {
			if len(value) >= minLength && !slices.Contains(s.known, form) {
				s.known, s.replacer = append(s.known[max(0, len(s.known)+1-maxKnown):], form), nil
			}
		}
	}
}

// Values returns the known credentials, for another process to mask.
func (s *Set) Values() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.known)
}

// Redact masks every known credential in text.
func (s *Set) Redact(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.known) == 0 {
		return text
	}
	if s.replacer == nil {
		longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
		var pairs []string
		for _, value := range slices.SortedFunc(slices.Values(s.known), longestFirst) {
			pairs = append(pairs, value, mask)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	return s.replacer.Replace(text)
}

// RedactJSON is Redact that leaves JSON valid.
func (s *Set) RedactJSON(document rawjson.Value) rawjson.Value {
	return document.MapScalars(func(value rawjson.Value) rawjson.Value {
		if masked := s.Redact(value.Display()); masked != value.Display() {
			return rawjson.Quote(masked)
		}
		return value
	})
}

// Suggests reports whether the name of a header, variable or parameter
// suggests that its value is a credential.
func Suggests(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"auth", "token", "key", "secret", "pass", "cookie", "credential", "sig"},
		func(part string) bool { return strings.Contains(name, part) })
}

// URL returns u for display, without the parts where credentials are put.
func URL(u *url.URL) string {
	shown := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}
	if u.RawQuery != "" {
		return shown.String() + "?..."
	}
	return shown.String()
}
