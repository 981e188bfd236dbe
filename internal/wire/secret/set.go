// Package secret keeps credentials out of what mcpq says.
package secret

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"mcpq/internal/wire/rawjson"
)

const (
	mask = "[redacted]"

	// Shorter values occur in ordinary text, which masking would garble.
	minLength = 6

	// A bridge that runs for months sees many tokens, and the oldest are long dead.
	maxTokens = 1024
)

// Set is the credentials that this process has handled. The zero Set is empty,
// and it is safe for concurrent use.
type Set struct {
	mu         sync.Mutex
	configured map[string]bool
	tokens     []string // The most recently used comes last.
	// replacer is made when it is needed, and dropped when a value is added.
	replacer *strings.Replacer
}

// Add records credentials that the user configured. They are never forgotten.
func (s *Set) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.configured == nil {
		s.configured = map[string]bool{}
	}
	for _, value := range values {
		if len(value) >= minLength && !s.configured[value] {
			s.configured[value], s.replacer = true, nil
		}
	}
}

// AddTokens records credentials that are replaced as time goes by. Past
// maxTokens, the one that was added longest ago is forgotten.
func (s *Set) AddTokens(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		if i := slices.Index(s.tokens, value); i >= 0 {
			s.tokens = append(slices.Delete(s.tokens, i, i+1), value)
		} else if len(value) >= minLength {
			s.tokens, s.replacer = append(s.tokens[max(0, len(s.tokens)+1-maxTokens):], value), nil
		}
	}
}

// Values returns the known credentials, for another process to mask.
func (s *Set) Values() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values()
}

func (s *Set) values() []string {
	return slices.AppendSeq(slices.Clone(s.tokens), maps.Keys(s.configured))
}

// Redact masks every known credential in text, also as it would be spelled in JSON or in a URL.
func (s *Set) Redact(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.configured)+len(s.tokens) == 0 {
		return text
	}
	if s.replacer == nil {
		s.replacer = newMasker(s.values())
	}
	return s.replacer.Replace(text)
}

func newMasker(values []string) *strings.Replacer {
	var spellings, pairs []string
	for _, value := range values {
		quoted := rawjson.Quote(value)
		spellings = append(spellings, value, string(quoted[1:len(quoted)-1]), url.QueryEscape(value))
	}
	// The longest go first, or one that begins with another would be masked only in part.
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, spelling := range spellings {
		pairs = append(pairs, spelling, mask)
	}
	return strings.NewReplacer(pairs...)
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
