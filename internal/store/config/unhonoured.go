package config

import (
	"fmt"
	"strings"
)

// caveats returns a warning for each way in which mcpq treats the entry differently from its host.
func (e Entry) caveats() (lines []string) {
	if path := e.SwitchedOffIn(); path != "" {
		lines = append(lines, fmt.Sprintf("server %q is switched off in %s", e.Name, path))
	}
	// mcpq ignores these keys, which change what runs, where it runs, or which identity calls it. Each row has the key, a
	// harmless value that needs no warning, and advice.
	for _, key := range [][3]string{
		{"remote", "false", "the server runs on this machine"},
		{"experimental_environment", "local", "the server runs on this machine"},
		{"environment_id", "local", "the server runs on this machine"},
		{"authProviderType", "dynamic_discovery", "pass a token with -H"},
		{"oauth.authServerMetadataUrl", "", "name the provider with --issuer"},
		{"oauth.authorizationUrl", "", "name the provider with --issuer"},
	} {
		if value := e.raw.Get(strings.Split(key[0], ".")...); value.Present() && value.Display() != key[1] {
			lines = append(lines, fmt.Sprintf("%q of server %q is not honoured; %s", key[0], e.Name, key[2]))
		}
	}
	return lines
}
