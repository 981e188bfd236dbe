package auth

// This file handles the differences between providers that can only be discovered by trial and error.

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// quirks records what has been learned about a login's provider.
type quirks struct {
	// These say which parameters to leave out of a refresh request.
	RefreshWithoutScope    bool `json:"refreshWithoutScope,omitzero"`
	RefreshWithoutResource bool `json:"refreshWithoutResource,omitzero"`
	// ConsentHelps says whether prompt=consent makes the provider issue a refresh token. It is nil until that has been tried.
	ConsentHelps *bool `json:"consentHelps,omitzero"`
}

// asked returns the scopes to request again. The granted scopes cannot always be used for that: a provider grants
// X/.default together with the individual scopes of X that it stands for, but refuses a request that has both.
func (l *login) asked() []string {
	if l.Asked != nil {
		return l.Asked
	}
	return slices.DeleteFunc(slices.Clone(l.Scopes), func(scope string) bool {
		all := scope[:strings.LastIndex(scope, "/")+1] + ".default"
		return scope != all && slices.Contains(l.Scopes, all)
	})
}

// scopesToKeep returns the scopes that a new login should request again. If this login requested none,
// they are the defaults that the provider granted, because requesting any scope replaces the defaults.
func (l *login) scopesToKeep() []string {
	if asked := l.asked(); len(asked) > 0 {
		return asked
	}
	return (&login{Scopes: l.Scopes}).asked()
}

// scopesToRenew returns the requested scopes without those that the user or the provider withheld, which a
// refresh must not ask for. It keeps offline_access, which a provider need not list as granted. If no
// requested scope is listed as granted, the provider is assumed to spell them differently, and all are kept.
func (l *login) scopesToRenew() []string {
	isGranted := func(scope string) bool { return slices.Contains(l.Granted, scope) }
	if !slices.ContainsFunc(l.asked(), isGranted) {
		return l.asked()
	}
	return slices.DeleteFunc(slices.Clone(l.asked()), func(scope string) bool {
		return !isGranted(scope) && scope != offlineAccess && !strings.HasSuffix(scope, "/.default")
	})
}

// refresh renews the tokens. It sends the login's scopes and resource, because some providers otherwise issue a token for
// something else. Other providers refuse one of the two, so it retries without each in turn, and records what worked in Quirks.
func (f *flow) refresh(ctx context.Context) error {
	known := f.Quirks
	first := f.refreshWith(ctx, known)
	without := func(scope, resource bool) quirks {
		return quirks{scope && len(f.asked()) > 0, resource && f.Resource != "", known.ConsentHelps}
	}
	ways := []quirks{without(false, true), without(true, false)}
	if rejected, ok := errors.AsType[*rejection](first); ok && rejected.code == "invalid_scope" {
		slices.Reverse(ways)
	}
	tried, err := []quirks{known}, first
	for _, way := range append(ways, without(true, true), without(false, false)) {
		if mayBeAboutParameters(err) && !slices.Contains(tried, way) {
			tried, err = append(tried, way), f.refreshWith(ctx, way)
		}
	}
	if mayBeAboutParameters(err) {
		return first
	}
	if isRejection(err) && f.Asked == nil && len(f.asked()) > 0 && len(tried) == 1 { // Logins of mcpq's first release do not record withheld scopes.
		return f.refreshWith(ctx, without(true, false))
	}
	return err
}

func (f *flow) refreshWith(ctx context.Context, way quirks) error {
	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {f.RefreshToken}}
	if asked := f.scopesToRenew(); len(asked) > 0 && !way.RefreshWithoutScope {
		form.Set("scope", strings.Join(asked, " "))
	}
	if f.Resource != "" && !way.RefreshWithoutResource {
		form.Set("resource", f.Resource)
	}
	err := f.takeTokens(ctx, form)
	if err == nil {
		f.Quirks = way
	}
	return err
}

// mayBeAboutParameters reports whether a refresh may have been refused because of its scope or resource. It is
// false if the refresh token itself is invalid, because a provider may treat another use of that token as theft.
func mayBeAboutParameters(err error) bool {
	rejected, ok := errors.AsType[*rejection](err)
	if !ok || rejected.code == "invalid_client" {
		return false
	}
	words := strings.ToLower(rejected.description)
	return rejected.code != "invalid_grant" || strings.Contains(words, "scope") || strings.Contains(words, "resource")
}

// grantByCode runs the code flow, and uses prompt=consent only if that turns out to be needed for a refresh token. OpenID Connect
// ignores offline_access without it. Other providers do not need it, and respond to it by requiring an administrator's approval.
func (f *flow) grantByCode(ctx context.Context) error {
	helps := f.Quirks.ConsentHelps
	err := f.authorizeInBrowser(ctx, helps != nil && *helps)
	if rejected, ok := errors.AsType[*rejection](err); ok && rejected.code == "invalid_scope" && f.reusedClient {
		f.owner.store.forgetRegistration(f.Provider.Issuer) // mcpq's first release registered clients without scopes.
		err = f.authorizeInBrowser(ctx, false)
	}
	if f.dropOffline(err) {
		err = f.authorizeInBrowser(ctx, false)
	}
	if err != nil || f.RefreshToken != "" || helps != nil || !f.mayNeedConsent() {
		return err
	}
	f.owner.opts.Say("The provider issued no refresh token, so that login cannot be renewed. Asking again with a consent prompt, which may get one.")
	first := *f.login
	if err := f.authorizeInBrowser(ctx, true); err != nil {
		f.owner.opts.Say("mcpq: warning: the login cannot be renewed: " + err.Error())
		*f.login = first
		return nil //nolint:nilerr // The first login is good, and the user has been told.
	}
	f.Quirks.ConsentHelps = new(f.RefreshToken != "")
	return nil
}

func (f *flow) mayNeedConsent() bool {
	return slices.Contains(f.asked(), offlineAccess) && slices.Contains(f.Provider.Scopes, "openid") && !f.withAuthParams(url.Values{}).Has("prompt")
}

// dropOffline removes offline_access from the scopes if mcpq added it and err is invalid_scope. It reports whether it did.
func (f *flow) dropOffline(err error) bool {
	rejected, ok := errors.AsType[*rejection](err)
	if !ok || rejected.code != "invalid_scope" || !f.addedOffline {
		return false
	}
	isOffline := func(scope string) bool { return scope == offlineAccess }
	f.Scopes, f.Asked, f.addedOffline = slices.DeleteFunc(f.Scopes, isOffline), slices.DeleteFunc(f.Asked, isOffline), false
	return true
}

// registerWithLess registers a client, and on failure retries without the optional parts. It first
// drops the scopes, which some providers let a client use but not register, and then the refresh grant.
func (f *flow) registerWithLess(ctx context.Context, r *registration) error {
	err := f.register(ctx, r)
	if err != nil && len(r.Scopes) > 0 && !isAboutRedirect(err) {
		r.Scopes = nil
		err = f.register(ctx, r)
	}
	rejected, ok := errors.AsType[*rejection](err)
	if i := slices.Index(r.Grants, grantTypeRefresh); i >= 0 && ok && (rejected.code == "invalid_client_metadata" || rejected.mentions("grant")) {
		if r.Grants = slices.Delete(r.Grants, i, i+1); f.register(ctx, r) == nil {
			return nil
		}
	}
	return err
}

func isAboutRedirect(err error) bool {
	rejected, ok := errors.AsType[*rejection](err)
	return ok && rejected.mentions("redirect")
}

// isAboutClient reports whether a refusal may mean that the provider does not know the client. Some providers send only an HTTP status for that.
func isAboutClient(err error) bool {
	rejected, ok := errors.AsType[*rejection](err)
	return ok && (rejected.code == "invalid_client" || rejected.code == "unauthorized_client" || rejected.isBare)
}

// otherSecretMethod returns the method of sending the client secret that this request did not use, or
// "" if it sent no secret. Some providers advertise methods that they do not accept.
func otherSecretMethod(request *http.Request, form url.Values) string {
	switch _, _, isBasic := request.BasicAuth(); {
	case isBasic:
		return authPost
	case form.Has("client_secret"):
		return authBasic
	default:
		return ""
	}
}
