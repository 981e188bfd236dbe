package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/browse"
)

// authorizeInBrowser runs the authorization code flow, with PKCE.
func (f *flow) authorizeInBrowser(ctx context.Context, askConsent bool) error {
	if methods := f.Provider.PKCEMethods; !slices.Contains(methods, "S256") && (methods != nil || !f.isUnadvertised) {
		return fault.Auth.Errorf(f.names.In("%s does not say that it supports PKCE with S256; if you know that it does, pass it as {Issuer}"), f.Provider.Issuer)
	}
	page, err := f.check(ctx, f.Provider.AuthorizationEndpoint)
	if err != nil {
		return err
	}
	f.endPage(errOneMoreStep)
	cb, err := f.openCallbackForClient(ctx)
	if err != nil {
		return err
	}
	verifier := oauth2.GenerateVerifier()
	f.showPage(f.authorizationURL(page, cb, verifier, askConsent))
	response, err := f.awaitRedirect(ctx, cb)
	if err != nil {
		// A provider that has forgotten a registered client says so only in the browser.
		if fault.KindOf(err) == fault.Auth {
			f.owner.store.forgetRegistration(f.Provider.Issuer)
		}
		return err
	}
	return f.redeem(ctx, response, cb.redirectURI, verifier)
}

// endPage tells the browser, if one is waiting, how the login has ended, and stops listening for it.
func (f *flow) endPage(outcome error) {
	if f.callback != nil {
		f.callback.end(outcome)
		f.callback = nil
	}
}

// openCallbackForClient opens the callback and chooses the OAuth client for its redirect URI. It tries
// both 127.0.0.1 and localhost, because some providers accept only localhost.
func (f *flow) openCallbackForClient(ctx context.Context) (_ *callback, first error) {
	choices := []string{defaultRedirectURI, namedRedirectURI}
	if r := f.earlierRegistration(grantTypeCode); r != nil && withoutPort(r.RedirectURI) == withoutPort(namedRedirectURI) {
		slices.Reverse(choices)
	}
	if f.Settings.RedirectURI != "" {
		choices = []string{f.Settings.RedirectURI}
	}
	for _, wanted := range choices {
		cb, err := f.openCallback(wanted)
		if f.callback = cb; err == nil {
			err = f.chooseClient(ctx, grantTypeCode, cb.redirectURI)
		}
		if err == nil {
			return cb, nil
		}
		if first = cmp.Or(first, err); !isAboutRedirect(err) {
			break
		}
		f.endPage(err)
	}
	return nil, first
}

// openCallback opens the callback. It prefers the port of an earlier registration, so that the registration can be reused.
func (f *flow) openCallback(wanted string) (*callback, error) {
	state := rand.Text()
	if r := f.earlierRegistration(grantTypeCode); r != nil && withoutPort(r.RedirectURI) == withoutPort(wanted) && wantsAnyPort(wanted) {
		if cb, err := listenForCallback(r.RedirectURI, state, f.names); err == nil {
			return cb, nil
		}
	}
	return listenForCallback(wanted, state, f.names)
}

func (f *flow) authorizationURL(page *url.URL, cb *callback, verifier string, askConsent bool) string {
	query := url.Values{
		"response_type": {"code"}, "client_id": {f.Client.ID}, "redirect_uri": {cb.redirectURI}, "state": {cb.state},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"},
	}
	if askConsent {
		query.Set("prompt", "consent")
	}
	all := page.Query()
	maps.Copy(all, f.withAuthParams(query))
	page.RawQuery = all.Encode()
	return page.String()
}

func (f *flow) showPage(address string) {
	opts := &f.owner.opts
	opts.Say("To log in, open this address in a browser:\n\n  " + address + "\n")
	if opts.PasteContext != nil {
		opts.Say("If the browser is on another machine, it ends on a page that does not load. Paste that page's address here.")
	}
	if !opts.NoBrowser {
		go func() { _ = browse.Open(address) }() // If that fails, the address is on the screen.
	}
}

// awaitRedirect waits for the redirect to arrive from the browser or to be pasted. It stops reading pasted input when it returns.
func (f *flow) awaitRedirect(ctx context.Context, cb *callback) (url.Values, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if f.owner.opts.PasteContext != nil {
		go f.readPasted(ctx, cb)
	}
	return cb.await(ctx)
}

func (f *flow) readPasted(ctx context.Context, cb *callback) {
	for {
		line, err := f.owner.opts.PasteContext(ctx)
		if err != nil {
			return
		}
		if u, err := url.Parse(strings.TrimSpace(line)); err == nil && cb.offer(u.Query()) {
			return
		}
		if strings.TrimSpace(line) != "" {
			f.owner.opts.Say("That is not the redirect of this login. Paste the whole address, with its code and state.")
		}
	}
}

// redeem exchanges the authorization code for tokens. It checks the issuer (RFC 9207) before it trusts anything else in the response.
func (f *flow) redeem(ctx context.Context, response url.Values, redirectURI, verifier string) error {
	code := response.Get("code")
	f.owner.opts.Secrets.AddTokens(code, verifier)
	switch {
	case response.Has("iss") && response.Get("iss") != f.Provider.Issuer:
		return fault.Auth.Errorf("the login came back from %q, not from %q; it was not used", response.Get("iss"), f.Provider.Issuer)
	case !response.Has("iss") && f.Provider.NamesItself:
		return fault.Auth.Errorf("the login came back without the iss parameter, which %s says that it sends; it was not used", f.Provider.Issuer)
	case code == "":
		return &rejection{names: f.names, from: f.Provider.Issuer, code: cmp.Or(response.Get("error"), "no code"), description: response.Get("error_description")}
	}
	return f.requestToken(ctx, url.Values{
		"grant_type": {grantTypeCode}, "code": {code}, "redirect_uri": {redirectURI}, "code_verifier": {verifier},
	})
}
