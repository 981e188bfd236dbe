package auth

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/bearer"
	"mcpq/internal/wire/rawjson"
)

const (
	clockSkew = 10 * time.Second

	// Keys are fetched again after keyLifetime, or when a token has an unknown key. Anybody can send such
	// a token, so there is at most one fetch in each keyCooldown.
	keyLifetime = 10 * time.Minute
	keyCooldown = time.Second
)

// VerifierOptions configure a Verifier.
type VerifierOptions struct {
	Issuer string
	// Resource is the URL at which clients reach this server. Tokens must be issued for it.
	Resource *url.URL
	// Audience, if set, is the audience that tokens must have instead of Resource. Use it if the issuer knows the server by another name.
	Audience  string
	Scopes    []string
	Transport *http.Transport
	AllowHTTP bool
	// NameSetting is as in Options.
	NameSetting func(field string) string
}

// Verifier makes a server an OAuth resource server that accepts JWTs. It is safe for concurrent use.
type Verifier struct {
	opts     VerifierOptions
	fetcher  *fetcher
	provider *provider

	mu               sync.Mutex
	keys             []jose.JSONWebKey
	fetched, retried time.Time
}

// NewVerifier looks the issuer up, and fetches its keys.
func NewVerifier(ctx context.Context, opts VerifierOptions) (v *Verifier, err error) {
	opts.Scopes = union(opts.Scopes)
	v = &Verifier{opts: opts, fetcher: newFetcher(transportOr(opts.Transport), opts.AllowHTTP, opts.NameSetting, zoneLoopback, opts.Issuer)}
	if v.provider, err = v.fetcher.namedProvider(ctx, opts.Issuer, v.fetcher.names.In("{Issuer}")); err != nil {
		return nil, err
	}
	v.keys, err = v.fetchKeys(ctx)
	v.fetched = time.Now()
	return v, err
}

func (v *Verifier) fetchKeys(ctx context.Context) ([]jose.JSONWebKey, error) {
	if v.provider.JWKSURI == "" {
		return nil, fault.Auth.Errorf("the metadata of %s has no jwks_uri, so its tokens cannot be verified", v.provider.Issuer)
	}
	var set rawjson.Value
	if _, err := v.fetcher.getJSON(ctx, v.provider.JWKSURI, &set); err != nil {
		return nil, err
	}
	var keys []jose.JSONWebKey
	for text := range set.Get("keys").Elements() {
		var key jose.JSONWebKey // A key of a kind that we don't know must not hide the others.
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	if keys == nil {
		return nil, fault.Auth.Errorf("%s publishes no signing keys", v.provider.Issuer)
	}
	return keys, nil
}

// currentKeys returns the issuer's signing keys. It first refetches them if they are stale, or if insufficient says that
// none matched a token. Other requests use the cached keys during the fetch, and the cached keys stay in use if it fails.
func (v *Verifier) currentKeys(ctx context.Context, insufficient bool) []jose.JSONWebKey {
	v.mu.Lock()
	defer v.mu.Unlock()
	if (insufficient || time.Since(v.fetched) > keyLifetime) && time.Since(v.retried) > keyCooldown {
		v.retried = time.Now()
		v.mu.Unlock()
		keys, err := v.fetchKeys(context.WithoutCancel(ctx))
		if v.mu.Lock(); err == nil {
			v.keys, v.fetched = keys, time.Now()
		}
	}
	return v.keys
}

type accessClaims struct {
	jwt.Claims
	ClientID     string        `json:"client_id"`
	Scope        rawjson.Value `json:"scope"`
	Scp          rawjson.Value `json:"scp"`
	Confirmation rawjson.Value `json:"cnf"`

	all rawjson.Value
}

func (c accessClaims) scopes() []string {
	return union([]string{c.Scope.Text(), c.Scp.Text()}, c.Scope.Strings(), c.Scp.Strings())
}

func (v *Verifier) verify(ctx context.Context, token string) (claims accessClaims, err error) {
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
	})
	if err != nil {
		return claims, errors.New("the token is not a signed JWT")
	}
	signedWith := func(key jose.JSONWebKey) bool {
		id := parsed.Headers[0].KeyID
		return (id == "" || id == key.KeyID) && parsed.Claims(key.Key, &claims, &claims.all) == nil
	}
	if !slices.ContainsFunc(v.currentKeys(ctx, false), signedWith) && !slices.ContainsFunc(v.currentKeys(ctx, true), signedWith) {
		return claims, errors.New("the signature is not the issuer's")
	}
	resource := strings.TrimSuffix(cmp.Or(v.opts.Audience, v.opts.Resource.String()), "/")
	switch {
	case claims.Issuer != v.provider.Issuer:
		return claims, errors.New("the token is from another issuer")
	case !claims.Audience.Contains(resource) && !claims.Audience.Contains(resource+"/"):
		return claims, errors.New("the token is for another audience")
	case claims.Expiry == nil || claims.ValidateWithLeeway(jwt.Expected{}, clockSkew) != nil:
		return claims, errors.New("the token has expired, or is not valid yet")
	case claims.Confirmation.Present():
		return claims, errors.New("the token is bound to a key, and this server takes bearer tokens")
	case claims.Subject == "" && claims.ClientID == "":
		return claims, errors.New("the token has no subject")
	default:
		return claims, nil
	}
}

// Identify returns the caller behind a request, or writes a challenge and returns false.
func (v *Verifier) Identify(w http.ResponseWriter, r *http.Request) (who caller.Caller, ok bool) {
	token, isBearer := bearer.Token(r)
	if !isBearer {
		v.resource().Challenge(w, http.StatusUnauthorized, "", "a bearer token is needed")
		return who, false
	}
	claims, err := v.verify(r.Context(), token)
	switch granted := claims.scopes(); {
	case err != nil:
		v.resource().Challenge(w, http.StatusUnauthorized, "invalid_token", err.Error())
	case len(union(granted, v.opts.Scopes)) > len(granted):
		v.resource().Challenge(w, http.StatusForbidden, "insufficient_scope", "the token lacks a required scope")
	default:
		return caller.Caller{Name: "subject " + cmp.Or(claims.Subject, claims.ClientID), Scopes: granted, Claims: claims.all}, true
	}
	return who, false
}

func (v *Verifier) resource() bearer.Resource {
	return bearer.Resource{URL: v.opts.Resource, Issuer: v.provider.Issuer, Scopes: v.opts.Scopes}
}

// Metadata returns, by ServeMux pattern, the handlers that publish the RFC 9728 document.
func (v *Verifier) Metadata() map[string]http.Handler { return v.resource().Metadata() }
