package auth

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
)

const (
	grantTypeCode      = "authorization_code"
	grantTypeRefresh   = "refresh_token"
	grantTypeDevice    = "urn:ietf:params:oauth:grant-type:device_code"
	grantTypeJWTBearer = "urn:ietf:params:oauth:grant-type:jwt-bearer"
	grantTypeExchange  = "urn:ietf:params:oauth:grant-type:token-exchange"
	tokenTypePrefix    = "urn:ietf:params:oauth:token-type:"
)

// grant runs the configured grant, and puts the tokens in the login.
func (f *flow) grant(ctx context.Context) error {
	switch f.Settings.Grant {
	case "", GrantCode:
		return f.grantByCode(ctx)
	case GrantDevice:
		err := f.grantByDevice(ctx)
		if f.dropOffline(err) {
			err = f.grantByDevice(ctx)
		}
		return err
	}
	f.Client = client{ID: cmp.Or(f.Settings.ClientID, f.Settings.ClientMetadataURL)}
	form, err := f.machineGrant(ctx)
	if err != nil {
		return err
	}
	return f.requestToken(ctx, form)
}

// withAuthParams adds the parameters that every authorization request carries to form, and returns it.
func (f *flow) withAuthParams(form url.Values) url.Values {
	if asked := f.asked(); len(asked) > 0 {
		form.Set("scope", strings.Join(asked, " "))
	}
	if f.Resource != "" {
		form.Set("resource", f.Resource)
	}
	if f.Settings.Audience != "" {
		form.Set("audience", f.Settings.Audience)
	}
	extra, _ := f.Settings.extraParams(f.names) // Settings.check has refused any that are wrong.
	maps.Copy(form, extra)
	return form
}

func (f *flow) machineGrant(ctx context.Context) (url.Values, error) {
	switch f.Settings.Grant {
	case GrantJWTBearer:
		assertion, err := f.readSecret(f.Settings.AssertionFile)
		return f.withAuthParams(url.Values{"grant_type": {grantTypeJWTBearer}, "assertion": {assertion}}), err
	case GrantTokenExchange:
		return f.exchangeForm("access_token")
	case GrantEnterprise:
		assertion, err := f.identityAssertion(ctx)
		return url.Values{"grant_type": {grantTypeJWTBearer}, "assertion": {assertion}}, err
	default:
		return f.withAuthParams(url.Values{"grant_type": {"client_credentials"}}), nil
	}
}

// exchangeForm returns an RFC 8693 request.
func (f *flow) exchangeForm(usualSubject string) (url.Values, error) {
	subject, subjectErr := f.readSecret(f.Settings.SubjectTokenFile)
	actor, actorErr := f.readSecret(f.Settings.ActorTokenFile)
	form := f.withAuthParams(url.Values{
		"grant_type": {grantTypeExchange}, "subject_token": {subject},
		"subject_token_type": {tokenType(cmp.Or(f.Settings.SubjectTokenType, usualSubject))},
	})
	if actor != "" {
		form.Set("actor_token", actor)
		form.Set("actor_token_type", tokenType(cmp.Or(f.Settings.ActorTokenType, "access_token")))
	}
	return form, cmp.Or(subjectErr, actorErr)
}

// tokenType lets a registered type be named by its last word, such as jwt.
func tokenType(name string) string {
	if strings.Contains(name, ":") {
		return name
	}
	return tokenTypePrefix + name
}

// identityAssertion gets an identity assertion grant (ID-JAG) from the company's identity provider, to present to the server's provider.
func (f *flow) identityAssertion(ctx context.Context) (string, error) {
	idp, err := f.identityProvider(ctx)
	if err != nil {
		return "", err
	}
	form, formErr := f.exchangeForm("id_token")
	idpSecret, secretErr := f.readSecret(f.Settings.IDPClientSecretFile)
	request, err := f.newRequest(ctx, http.MethodPost, idp.TokenEndpoint)
	if err = cmp.Or(formErr, secretErr, err); err != nil {
		return "", err
	}
	form.Set("requested_token_type", tokenType("id-jag"))
	form.Set("audience", cmp.Or(f.Settings.Audience, f.Provider.Issuer))
	if f.Settings.IDPClientID != "" {
		f.identify(request, form, client{f.Settings.IDPClientID, idpSecret, preferred(idp.AuthMethods, authBasic, authPost)})
	}
	answer, err := f.postForm(request, form)
	assertion := answer.Get("access_token").Text()
	f.owner.opts.Secrets.AddTokens(assertion)
	if err == nil && (assertion == "" || !answer.Get("issued_token_type").Is(tokenType("id-jag"))) {
		err = fault.Auth.Errorf("the identity provider did not issue an identity assertion grant")
	}
	return assertion, err
}

func (f *flow) identityProvider(ctx context.Context) (*provider, error) {
	if f.Settings.IDPTokenEndpoint != "" {
		return &provider{TokenEndpoint: f.Settings.IDPTokenEndpoint}, nil
	}
	return f.namedProvider(ctx, f.Settings.IDPIssuer, f.names.In("{IDPIssuer}"))
}

// namedProvider fetches the metadata of an issuer that the user configured. Errors refer to the setting as name.
func (f *fetcher) namedProvider(ctx context.Context, issuer, name string) (*provider, error) {
	p, err := f.lookUpProvider(ctx, issuer)
	switch {
	case err != nil:
		return nil, err
	case p == nil:
		return nil, fault.Auth.Errorf("found no OAuth metadata for %s; check %s", issuer, name)
	case !sameIssuer(p.Issuer, issuer):
		return nil, issuerMismatch(issuer, p.Issuer, name)
	default:
		return p, nil
	}
}

// grantByDevice follows RFC 8628.
func (f *flow) grantByDevice(ctx context.Context) error {
	if f.Provider.DeviceEndpoint == "" {
		return fault.Auth.Errorf(f.names.In("%s has no device grant; use {NoBrowser}, and paste the redirect"), f.Provider.Issuer)
	}
	if err := f.chooseClient(ctx, grantTypeDevice, defaultRedirectURI); err != nil {
		return err
	}
	answer, err := f.postAsClient(ctx, f.Provider.DeviceEndpoint, f.withAuthParams(url.Values{}))
	if err != nil {
		return err
	}
	page, err := f.check(ctx, answer.Get("verification_uri").Or(answer.Get("verification_url")).Text())
	if err != nil {
		return err
	}
	deviceCode := answer.Get("device_code").Text()
	f.owner.opts.Secrets.AddTokens(deviceCode)
	f.owner.opts.Say("To log in, open " + page.String() + " on any device and enter the code " + answer.Get("user_code").Text())

	ctx, cancel := context.WithTimeoutCause(ctx, cmp.Or(seconds(answer.Get("expires_in")), time.Hour),
		fault.Auth.Errorf("the code expired before it was entered; log in again"))
	defer cancel()
	return f.pollForDevice(ctx, deviceCode, cmp.Or(seconds(answer.Get("interval")), deviceInterval))
}

const deviceInterval = 5 * time.Second

func (f *flow) pollForDevice(ctx context.Context, deviceCode string, interval time.Duration) error {
	for {
		if err := wait.For(ctx, interval); err != nil {
			return err
		}
		err := f.requestToken(ctx, url.Values{"grant_type": {grantTypeDevice}, "device_code": {deviceCode}})
		switch rejected, ok := errors.AsType[*rejection](err); {
		case ok && rejected.code == "authorization_pending":
		case ok && rejected.code == "slow_down", err != nil && fault.KindOf(err) == fault.Connection:
			interval += deviceInterval
		default:
			return err
		}
	}
}
