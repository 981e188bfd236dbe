// Package admit authenticates the callers of a proxy. It checks bearer tokens against the tokens file, the callers
// file, the built-in OAuth issuer and a JWT verifier. Package gate enforces what a caller may do once it is admitted.
package admit

import (
	"net/http"

	"mcpq/auth"
	"mcpq/internal/admit/issuer"
	"mcpq/internal/relay/caller"
	"mcpq/internal/store/callers"
	"mcpq/internal/wire/bearer"
)

// A Authenticator admits a request whose bearer token is accepted by any of the sources below. Any of them may be nil.
type Authenticator struct {
	Tokens   *Tokens
	Roster   *Roster
	Builtin  *issuer.Issuer
	Verifier *auth.Verifier
}

// Identify returns the caller who sent a request. If the request is not admitted, Identify writes the error response and returns false.
func (g Authenticator) Identify(w http.ResponseWriter, r *http.Request) (caller.Caller, bool) {
	token, isBearer := bearer.Token(r)
	if name, current := g.lookupToken(token); isBearer && current != nil {
		if rule, ok := current(); ok {
			who := caller.Caller{Name: name, Access: rule, Current: current}
			who.Name = who.Label()
			return who, true
		}
	}
	switch {
	case g.Verifier != nil:
		return g.identifyJWT(w, r)
	case g.Builtin != nil:
		g.Builtin.Challenge(w, r, isBearer)
	default:
		bearer.Demand(w)
	}
	return caller.Caller{}, false
}

// lookupToken looks up a token. The function current returns the holder's latest rule and whether the holder is still admitted;
// it is nil for an unknown token. The name is set only for a plain token, since other callers take their name from their rule.
func (g Authenticator) lookupToken(token string) (name string, current func() (*caller.Access, bool)) {
	if account, ok := g.Roster.AccountOf(token); ok {
		return "", func() (*caller.Access, bool) { return g.Roster.ruleOf(account) }
	}
	if login, ok := g.Builtin.Verify(token); ok {
		return "", func() (*caller.Access, bool) {
			rule, ok := g.Roster.ruleOf(login.Account)
			return rule, ok && g.Builtin.IsActive(login)
		}
	}
	digest := callers.Digest(token)
	if name = g.Tokens.nameOf(digest); name == "" {
		return "", nil
	}
	var rule *caller.Access
	if g.Roster != nil { // With a callers file, lists differ by caller. A non-nil rule keeps even this caller's full lists out of shared caches.
		rule = new(caller.Access)
	}
	return name, func() (*caller.Access, bool) { return rule, g.Tokens.nameOf(digest) != "" }
}

func (g Authenticator) identifyJWT(w http.ResponseWriter, r *http.Request) (caller.Caller, bool) {
	who, ok := g.Verifier.Identify(w, r)
	if !ok || g.Roster == nil {
		return who, ok
	}
	claims := who.Claims
	who.Current = func() (*caller.Access, bool) { return g.Roster.ruleFor(claims) }
	if who.Access, ok = who.Current(); !ok {
		http.Error(w, "the token is valid, but no caller's rule matches it; ask the server's operator", http.StatusForbidden)
	}
	return who, ok
}
