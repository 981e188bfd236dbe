// Package secret defines what counts as a credential, and redacts the known credentials in what mcpq writes. Storing
// secrets belongs in package vault.
package secret

import (
	"maps"
	"slices"
	"sync"

	"mcpq/internal/wire/rawjson"
)

const (
	// Mask is shown in place of a credential.
	Mask = "[redacted]"

	// minLength is the shortest value that is masked everywhere. A shorter one may occur by chance inside other words, so
	// it is masked only as a whole word.
	minLength = 6

	// maxTokens limits the remembered tokens. A bridge that runs for months sees many, and the oldest expired long ago.
	maxTokens = 1024
)

// Set is the credentials that this process has handled. The zero Set is empty,
// and it is safe for concurrent use.
type Set struct {
	mu         sync.Mutex
	configured map[string]bool
	tokens     []string // The most recently used comes last.
	// version counts the values that were added.
	version int
	// masker is made when it is needed, and dropped when a value is added.
	masker *masker
}

// Add records credentials that the user configured. They are never forgotten.
func (s *Set) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.configured == nil {
		s.configured = map[string]bool{}
	}
	for _, value := range values {
		if canBeMasked(value) && !s.configured[value] {
			s.configured[value], s.masker, s.version = true, nil, s.version+1
		}
	}
}

// AddTokens records credentials that are rotated, such as access tokens. Beyond maxTokens, the least recently added one is forgotten.
func (s *Set) AddTokens(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		if i := slices.Index(s.tokens, value); i >= 0 {
			s.tokens = append(slices.Delete(s.tokens, i, i+1), value)
		} else if canBeMasked(value) {
			s.tokens, s.masker, s.version = append(s.tokens[max(0, len(s.tokens)+1-maxTokens):], value), nil, s.version+1
		}
	}
}

// Values returns the known credentials, for another process to mask.
func (s *Set) Values() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values()
}

// Version changes whenever a credential is added.
func (s *Set) Version() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version
}

func (s *Set) values() []string {
	return slices.AppendSeq(slices.Clone(s.tokens), maps.Keys(s.configured))
}

// Redact masks every known credential in text, also as it would be spelled in JSON or in a URL.
func (s *Set) Redact(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.version == 0 {
		return text
	}
	if s.masker == nil {
		s.masker = newMasker(s.values())
	}
	return s.masker.redact(text)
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
