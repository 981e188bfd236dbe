package auth

import (
	"strings"
	"testing"
)

func TestALoginOfTheFirstReleaseAsksForNoMixOfScopes(t *testing.T) {
	l := login{Scopes: []string{"api://x/.default", "offline_access", "api://x/read", "api://y/read"}}
	if got, want := strings.Join(l.asked(), " "), "api://x/.default offline_access api://y/read"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
