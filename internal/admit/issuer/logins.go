package issuer

// This file has the stored form of one account's logins, and the rules for issuing and spending their tokens.

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
	"time"
)

const (
	// maxLogins limits the logins of one account. At the limit, a new login evicts the least recently used one.
	maxLogins = 64
	// maxOfKind limits how many tokens of each kind a login stores.
	maxOfKind = 32
)

// A kind says what a token is for.
type kind string

const (
	kindCode    kind = "code"
	kindAccess  kind = "access"
	kindRefresh kind = "refresh"
)

// A Login identifies one authorization of a client by a caller. All tokens issued from that authorization belong to it.
type Login struct{ Account, ID string }

// A token is a parsed token. Its text has the form mcpq.KIND.ACCOUNT.LOGIN.SECRET, which tells the issuer where its digest is stored.
type token struct {
	Login
	kind   kind
	digest string
}

// parseToken returns the zero token if the text is not in the token format.
func parseToken(text string) token {
	parts := strings.SplitN(text, ".", 6)
	if len(parts) != 5 || parts[0] != "mcpq" {
		return token{}
	}
	return token{Login{parts[2], parts[3]}, kind(parts[1]), digest(text)}
}

// digest returns the SHA-256 of a text in base64url, which is also PKCE's S256 transformation.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

type logins struct {
	Logins []*login `json:"logins"`
}

// A login is the stored record of a Login. It holds digests in place of tokens and client-supplied text, so a client cannot control its size.
type login struct {
	// NeedsSecret is copied from the client's registration.
	NeedsSecret bool      `json:"needsSecret,omitzero"`
	ID          string    `json:"id"`
	Client      string    `json:"client"`
	Redirect    string    `json:"redirect"`
	Challenge   string    `json:"challenge"`
	Used        time.Time `json:"used"`
	Tokens      []*issued `json:"tokens"`
}

type issued struct {
	Kind    kind      `json:"kind"`
	Digest  string    `json:"digest"`
	Expires time.Time `json:"expires"`
	Spent   time.Time `json:"spent,omitzero"`
}

func (t *issued) hasExpired() bool { return time.Now().After(t.Expires) }

// isWhole reports false for a file that has a null in place of a login or a token.
func (all *logins) isWhole() bool {
	return !slices.ContainsFunc(all.Logins, func(l *login) bool { return l == nil || slices.Contains(l.Tokens, nil) })
}

func (all *logins) login(id string) *login {
	if i := slices.IndexFunc(all.Logins, func(l *login) bool { return l.ID == id }); i >= 0 {
		return all.Logins[i]
	}
	return nil
}

// find returns nil for a token that is unknown or has expired.
func (all *logins) find(t token) (*login, *issued) {
	l := all.login(t.ID)
	if l == nil {
		return nil, nil
	}
	i := slices.IndexFunc(l.Tokens, func(known *issued) bool { return known.Digest == t.digest && !known.hasExpired() })
	if i < 0 {
		return nil, nil
	}
	return l, l.Tokens[i]
}

func (all *logins) add(l *login) {
	if len(all.Logins) >= maxLogins {
		all.end(slices.MinFunc(all.Logins, func(a, b *login) int { return a.Used.Compare(b.Used) }))
	}
	all.Logins = append(all.Logins, l)
}

func (all *logins) end(l *login) {
	all.Logins = slices.DeleteFunc(all.Logins, func(other *login) bool { return other == l })
}

func (all *logins) prune() {
	all.Logins = slices.DeleteFunc(all.Logins, func(l *login) bool {
		l.Tokens = slices.DeleteFunc(l.Tokens, (*issued).hasExpired)
		return len(l.Tokens) == 0
	})
}

func (l *login) issue(account string, k kind, lifetime time.Duration) string {
	text := strings.Join([]string{"mcpq", string(k), account, l.ID, rand.Text()}, ".")
	l.Used = time.Now().UTC()
	l.Tokens = append(l.Tokens, &issued{Kind: k, Digest: digest(text), Expires: l.Used.Add(lifetime)})
	if same := l.ofKind(k); len(same) > maxOfKind {
		l.Tokens = slices.DeleteFunc(l.Tokens, func(t *issued) bool { return t == same[0] })
	}
	return text
}

func (l *login) ofKind(k kind) []*issued {
	return slices.DeleteFunc(slices.Clone(l.Tokens), func(t *issued) bool { return t.Kind != k })
}

// spend marks a token as used. It returns false if the token was already used and so may be stolen, except for a refresh token
// within refreshGrace. A host that refreshed twice concurrently holds two refresh tokens, and using either one spends both.
func (l *login) spend(t *issued) bool {
	if !t.Spent.IsZero() {
		return t.Kind == kindRefresh && time.Since(t.Spent) < refreshGrace
	}
	for _, sibling := range l.ofKind(t.Kind) {
		sibling.Spent = cmp.Or(sibling.Spent, time.Now().UTC())
	}
	return true
}
