package secret

import (
	"fmt"
	"testing"
)

func TestTokensNeverPushOutWhatIsInUse(t *testing.T) {
	var s Set
	for i := range 2 * maxTokens {
		s.Add(fmt.Sprintf("configured-%d.", i))
	}
	s.AddTokens("dead-token")
	for i := range 3 * maxTokens {
		s.AddTokens(fmt.Sprintf("access-%d.", i), "refresh-token")
	}
	got := s.Redact(fmt.Sprintf("configured-0. refresh-token access-%d. dead-token", 3*maxTokens-1))
	if want := "[redacted] [redacted] [redacted] dead-token"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEverySpellingIsMasked(t *testing.T) {
	var s Set
	s.Add(`a "b" c`, "secret", "secret-and-more", "short")
	got := s.Redact(`a "b" c|a \"b\" c|a+%22b%22+c|secret-and-more|short`)
	if want := "[redacted]|[redacted]|[redacted]|[redacted]|short"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
