package issuer

// This file has the token and revocation endpoints, and verifies access tokens.

import (
	"cmp"
	"net/http"
	"net/url"
)

type tokenResponse struct {
	Access    string `json:"access_token"`
	Type      string `json:"token_type"`
	ExpiresIn int    `json:"expires_in"`
	Refresh   string `json:"refresh_token"`
}

func invalidGrant(why string) error { return &problem{"invalid_grant", why + "; log in again"} }

// readForm parses the request's form and authenticates the client, whose id and secret may be in the form or in
// a Basic Authorization header. The result client is the digest of the id, or "" if no id was sent.
func readForm(r *http.Request) (form url.Values, client string, err error) {
	if r.ParseForm() != nil || len(r.PostForm) == 0 {
		return nil, "", &problem{"invalid_request", "the body must be a form of up to 16KiB"}
	}
	user, password, _ := r.BasicAuth()
	user, _ = url.QueryUnescape(user) // A malformed id becomes "", which matches no client.
	id := cmp.Or(r.PostForm.Get("client_id"), user)
	if id != "" {
		client = digest(id)
	}
	return r.PostForm, client, cmp.Or(checkSingle(r.PostForm), checkSecret(id, cmp.Or(password, r.PostForm.Get("client_secret"))))
}

func (i *Issuer) grant(r *http.Request) (any, error) {
	form, client, err := readForm(r)
	if err = cmp.Or(err, i.checkResource(form)); err != nil {
		return nil, err
	}
	t, wanted := token{}, kindCode
	switch form.Get("grant_type") {
	case "authorization_code":
		t = parseToken(form.Get("code"))
	case "refresh_token":
		t = parseToken(form.Get("refresh_token"))
		wanted = kindRefresh
	default:
		return nil, &problem{"unsupported_grant_type", "the grant_type must be authorization_code or refresh_token"}
	}
	var response tokenResponse
	refusal := invalidGrant("the grant is unknown, has expired or has been revoked")
	if t.kind == wanted && i.isKnown(t) {
		err = i.store.change(r.Context(), t.Account, func(all *logins) {
			if l, known := all.find(t); l != nil {
				if refusal = redeem(all, l, known, client, form); refusal == nil {
					response = tokenResponse{
						l.issue(t.Account, kindAccess, accessLifetime), "Bearer", int(accessLifetime.Seconds()), l.issue(t.Account, kindRefresh, refreshLifetime),
					}
				}
			}
		})
		if refusal != nil && err == nil {
			i.opts.Notef("a login of %s was refused: %v", i.opts.Accounts.NameOf(t.Account), refusal)
		}
	}
	return response, cmp.Or(err, refusal)
}

// redeem validates and spends an authorization code or a refresh token.
// It revokes the whole login if the token appears to be stolen. For a code, one wrong verifier or redirect URI is enough.
func redeem(all *logins, l *login, t *issued, client string, form url.Values) (refusal error) {
	switch isCode := t.Kind == kindCode; {
	case l.Client != client && (client != "" || isCode || l.NeedsSecret): // A public client may omit its id when it refreshes.
		return invalidGrant("the grant was issued to another client")
	case isCode && l.Challenge != digest(form.Get("code_verifier")):
		refusal = invalidGrant("the code_verifier does not match the challenge")
	case isCode && l.Redirect != digest("") && form.Get("redirect_uri") != "" && l.Redirect != digest(form.Get("redirect_uri")):
		// The redirect_uri is optional here, because OAuth 2.1 has dropped it from the token request.
		refusal = invalidGrant("the redirect_uri is not the one that the code was sent to")
	case !l.spend(t):
		refusal = invalidGrant("the grant has been used before, so its login is ended")
	}
	if refusal != nil {
		all.end(l)
	}
	return refusal
}

// revoke ends the whole login, given either its access token or its refresh token. As RFC 7009 requires, an unknown token is not an error.
func (i *Issuer) revoke(r *http.Request) (any, error) {
	form, _, err := readForm(r)
	if t := parseToken(form.Get("token")); err == nil && i.isKnown(t) {
		err = i.store.change(r.Context(), t.Account, func(all *logins) {
			l, _ := all.find(t)
			all.end(l)
		})
	}
	return struct{}{}, err
}

// isKnown reports whether a token is unexpired and belongs to a login of an existing account.
// It is called before any change to the store, so that an unauthenticated request cannot make the issuer lock or write a file.
func (i *Issuer) isKnown(t token) bool {
	return i.opts.Accounts.NameOf(t.Account) != "" && i.store.holds(t.Account, func(all *logins) bool {
		l, _ := all.find(t)
		return l != nil
	})
}

// Verify returns the login of an access token, and whether the token is valid. A nil Issuer accepts no token.
func (i *Issuer) Verify(text string) (Login, bool) {
	t := parseToken(text)
	return t.Login, i != nil && t.kind == kindAccess && i.isKnown(t)
}

// IsActive reports whether a login is still in the store, from which revoked and expired logins are removed.
func (i *Issuer) IsActive(l Login) bool {
	return i.store.holds(l.Account, func(all *logins) bool { return all.login(l.ID) != nil })
}
