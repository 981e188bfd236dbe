// Package callers reads and edits the callers file, which lists a proxy's callers and what each may do. Package admit authenticates requests.
package callers

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"mcpq/internal/base/units"
	"mcpq/internal/policy"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/rawjson"
)

// An Entry is one caller as the file has it. It has a token, or else a subject or claims.
type Entry struct {
	Name        string   `json:"-"`
	TokenSHA256 string   `json:"tokenSha256,omitzero"`
	Subject     string   `json:"subject,omitzero"`
	Claims      []string `json:"claims,omitzero"`
	policy.Rule
	Rate        Rate `json:"rate,omitzero"`
	MaxSessions int  `json:"maxSessions,omitzero"`
}

// A Rate is an unparsed rate limit, such as "60/m".
type Rate string

// Shape implements textfile.Shaped.
func (Rate) Shape() string { return `a rate such as "60/m"` }

// NewToken generates and returns a token for the entry. The entry stores only the token's digest.
func (e *Entry) NewToken() string {
	token := "mcpq_" + rand.Text() + rand.Text()
	e.TokenSHA256 = Digest(token)
	return token
}

// Digest returns the hash that is stored for a token. Tokens are random, so a slow password hash would add nothing.
func Digest(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// Access returns what the entry allows.
func (e Entry) Access() *caller.Access {
	rate, _ := units.ParseRate(string(e.Rate)) // The entry was validated, so this fails only if it has no rate.
	return &caller.Access{Name: e.Name, Rule: e.Rule, Rate: rate, MaxSessions: e.MaxSessions}
}

// IsForJWTs reports whether the entry matches JWTs by subject or claims, rather than having a token of its own.
func (e Entry) IsForJWTs() bool { return e.Subject != "" || e.Claims != nil }

// Matches reports whether a JWT has the entry's subject, and every one of its claims.
func (e Entry) Matches(claims rawjson.Value) bool {
	lacks := func(claim string) bool { return !hasClaim(claims, claim) }
	subject := cmp.Or(claims.Get("sub").Text(), claims.Get("client_id").Text())
	return e.IsForJWTs() && (e.Subject == "" || e.Subject == subject) && !slices.ContainsFunc(e.Claims, lacks)
}

// hasClaim reports whether claims satisfies a KEY=VALUE condition. A key with dots is treated as a path into nested objects
// only if no claim has that exact name, because claim names are often URLs.
func hasClaim(claims rawjson.Value, claim string) bool {
	key, want, _ := strings.Cut(claim, "=")
	switch value := claims.Get(key).Or(claims.Get(strings.Split(key, ".")...)); {
	case value.Kind() == rawjson.Array:
		return slices.Contains(value.Strings(), want)
	case key == "scope", key == "scp":
		return slices.Contains(strings.Fields(value.Text()), want)
	default:
		return value.Present() && value.Kind() != rawjson.Object && value.Display() == want
	}
}
