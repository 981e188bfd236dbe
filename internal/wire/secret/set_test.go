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
	s.Add(`a "b" c`, "secret", "secret-and-more", "pw12", "true", "7", "-----BEGIN KEY-----\r\nMIIEvQIBADAN\r\nAQ==\r\n}\r\n")
	for text, want := range map[string]string{
		`a "b" c|a \"b\" c|a+%22b%22+c|a%20%22b%22%20c`: "[redacted]|[redacted]|[redacted]|[redacted]",
		"secret-and-more, secrets":                      "[redacted], [redacted]s",
		"pw12 u:pw12@h pw123 xpw12 pw12pw12 (pw12":      "[redacted] u:[redacted]@h pw123 xpw12 pw12pw12 ([redacted]",
		"  MIIEvQIBADAN\n  AQ==\n}":                     "  [redacted]\n  [redacted]\n}",
		"true, 7":                                       "true, 7",
	} {
		if got := s.Redact(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
