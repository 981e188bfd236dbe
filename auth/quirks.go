package auth

// This file has the ways in which providers differ that can only be found out by trying.

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// quirks are what has been found out about a login's provider.
type quirks struct {
	// These say what a refresh must be sent without.
	RefreshWithoutScope    bool `json:"refreshWithoutScope,omitzero"`
	RefreshWithoutResource bool `json:"refreshWithoutResource,omitzero"`
	// ConsentHelps says whether prompt=consent brings a refresh token, once that has been tried.
	ConsentHelps *bool `json:"consentHelps,omitzero"`
}

// asked returns the scopes to ask for again. What was granted may be a mix that the provider refuses
// in a request: X/.default stands for all of X's scopes, and is granted together with them.
func (l *login) asked() []string {
	if l.Asked != nil {
		return l.Asked
	}
	return slices.DeleteFunc(slices.Clone(l.Scopes), func(scope string) bool {
		all := scope[:strings.LastIndex(scope, "/")+1] + ".default"
		return scope != all && slices.Contains(l.Scopes, all)
	})
}

// scopesToKeep includes the provider's defaults if nothing was asked for, since naming any scope replaces them.
func (l *login) scopesToKeep() []string {
	if asked := l.asked(); len(asked) > 0 {
		return asked
	}
	return (&login{Scopes: l.Scopes}).asked()
}

// scopesToRenew leaves out those that the user or the provider withheld, which a refresh must not ask for.
// A provider need not list offline_access as granted, and may spell all the others in a way of its own.
func (l *login) scopesToRenew() []string {
	isGranted := func(scope string) bool { return slices.Contains(l.Granted, scope) }
	if !slices.ContainsFunc(l.asked(), isGranted) {
		return l.asked()
	}
	return slices.DeleteFunc(slices.Clone(l.asked()), func(scope string) bool {
		return !isGranted(scope) && scope != offlineAccess && !strings.HasSuffix(scope, "/.default")
	})
}

// refresh sends the login's scopes and resource, without which some providers issue a token for something
// else. Others refuse one of the two, so each is left out in turn, and the way that works is remembered.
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
	if isRejection(err) && f.Asked == nil && len(f.asked()) > 0 && len(tried) == 1 { // The first release did not note what was withheld.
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

// mayBeAboutParameters is false for a token that is simply dead: presenting that again may count as theft.
func mayBeAboutParameters(err error) bool {
	rejected, ok := errors.AsType[*rejection](err)
	if !ok || rejected.code == "invalid_client" {
		return false
	}
	words := strings.ToLower(rejected.description)
	return rejected.code != "invalid_grant" || strings.Contains(words, "scope") || strings.Contains(words, "resource")
}

// grantByCode asks for consent only where that turns out to be needed. OpenID Connect ignores offline_access
// without it, but other providers then send an ordinary user to an administrator, and need no such thing.
func (f *flow) grantByCode(ctx context.Context) error {
	helps := f.Quirks.ConsentHelps
	err := f.authorizeInBrowser(ctx, helps != nil && *helps)
	if rejected, ok := errors.AsType[*rejection](err); ok && rejected.code == "invalid_scope" && f.reusedClient {
		f.owner.store.forgetRegistration(f.Provider.Issuer) // The first release registered without scopes.
		err = f.authorizeInBrowser(ctx, false)
	}
	if f.dropOffline(err) {
		err = f.authorizeInBrowser(ctx, false)
	}
	if err != nil || f.RefreshToken != "" || helps != nil || !f.mayNeedConsent() {
		return err
	}
	f.owner.opts.Say("That login would end with its token. The provider may give a lasting one with your consent.")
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
	return slices.Contains(f.asked(), offlineAccess) && slices.Contains(f.Provider.Scopes, "openid") && !f.request(url.Values{}).Has("prompt")
}

// dropOffline reports whether a refusal may be of the offline_access that mcpq has added, and takes that out if so.
func (f *flow) dropOffline(err error) bool {
	rejected, ok := errors.AsType[*rejection](err)
	if !ok || rejected.code != "invalid_scope" || !f.addedOffline {
		return false
	}
	isOffline := func(scope string) bool { return scope == offlineAccess }
	f.Scopes, f.Asked, f.addedOffline = slices.DeleteFunc(f.Scopes, isOffline), slices.DeleteFunc(f.Asked, isOffline), false
	return true
}

// registerWithLess leaves out, in turn, what mcpq names only for its own good: the scopes, which
// some providers let a client use but not name, and the refresh grant.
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

// isAboutClient reports a refusal that may mean that the provider does not know the client. Some say so with no OAuth error at all.
func isAboutClient(err error) bool {
	rejected, ok := errors.AsType[*rejection](err)
	return ok && (rejected.code == "invalid_client" || rejected.code == "unauthorized_client" || rejected.isBare)
}

// otherSecretMethod returns the way of sending a client's secret that has not been tried. Providers list ways that they do not read.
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
