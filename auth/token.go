package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// requestToken adds the login's resource to form, and calls takeTokens.
func (f *flow) requestToken(ctx context.Context, form url.Values) error {
	if f.Resource != "" {
		form.Set("resource", f.Resource)
	}
	return f.takeTokens(ctx, form)
}

// takeTokens sends a grant to the token endpoint, and puts the tokens in the login.
func (f *flow) takeTokens(ctx context.Context, form url.Values) error {
	answer, err := f.postAsClient(ctx, f.Provider.TokenEndpoint, form)
	if isAboutClient(err) {
		f.owner.store.forgetRegistration(f.Provider.Issuer) // The next login then registers anew.
		if f.Settings.ClientKeyFile != "" && f.Settings.ClientAssertionAudience == "" {
			err = fmt.Errorf(f.names.In("%w, or try {ClientAssertionAudience} "+audienceEndpoint), err)
		}
	}
	if err != nil {
		return err
	}
	access, refresh := answer.Get("access_token").Text(), answer.Get("refresh_token").Text()
	f.owner.opts.Secrets.AddTokens(access, refresh, answer.Get("id_token").Text())
	if access == "" {
		return fault.Auth.Errorf("%s answered without an access token", f.Provider.Issuer)
	}
	f.AccessToken, f.TokenType = access, answer.Get("token_type").Text()
	f.RefreshToken = cmp.Or(refresh, f.RefreshToken)
	f.Scopes = union(f.Scopes, []string{answer.Get("scope").Text()})
	if granted := union([]string{answer.Get("scope").Text()}); granted != nil {
		f.Granted = granted
	}
	f.Obtained, f.Expiry = time.Now().UTC(), time.Time{}
	if lifetime := seconds(answer.Get("expires_in")); lifetime > 0 {
		f.Expiry = f.Obtained.Add(lifetime)
	}
	return nil
}

// seconds reads a number, or the string that some providers send.
func seconds(value rawjson.Value) time.Duration {
	n, _ := strconv.ParseFloat(value.Display(), 64) // Anything else is no duration.
	if n > 0 {
		return time.Duration(min(n, 1e9) * float64(time.Second))
	}
	return 0
}

// postAsClient posts a form with the client's credentials. Depending on the provider's refusal, it
// retries with a DPoP nonce, with client_id in the form, or with the other method of sending the secret.
func (f *flow) postAsClient(ctx context.Context, endpoint string, form url.Values) (rawjson.Value, error) {
	var first error
	for hasNonce := false; ; {
		request, err := f.newRequest(ctx, http.MethodPost, endpoint)
		if err == nil {
			err = f.authenticate(request, form)
		}
		if err == nil && f.DPoPKey != nil && endpoint == f.Provider.TokenEndpoint {
			err = f.owner.nonces.prove(request, f.DPoPKey, "")
		}
		if err != nil {
			return nil, err
		}
		answer, err := f.postForm(request, form)
		switch rejected, ok := errors.AsType[*rejection](err); {
		case ok && rejected.code == useNonce && !hasNonce:
			hasNonce = true
		// Some providers want the id in the form as well as in the header, and others refuse it there.
		case ok && f.Client.ID != "" && !form.Has("client_id") && strings.Contains(rejected.description, "client_id"):
			form.Set("client_id", f.Client.ID)
		case first == nil && isAboutClient(err) && otherSecretMethod(request, form) != "":
			first, f.Client.Method = err, otherSecretMethod(request, form)
			form.Del("client_id")
			form.Del("client_secret")
		case first != nil && isAboutClient(err):
			return nil, first
		default:
			return answer, err
		}
	}
}

func (f *flow) postForm(request *http.Request, form url.Values) (rawjson.Value, error) {
	setBody(request, "application/x-www-form-urlencoded", form.Encode())
	doc, err := f.do(request)
	if err != nil {
		return nil, err
	}
	f.owner.nonces.note(request.URL, doc.header)
	return doc.fields(), doc.failure(request.URL)
}

func (f *flow) authenticate(request *http.Request, form url.Values) error {
	if f.Client.ID == "" {
		return nil
	}
	if f.Settings.ClientKeyFile != "" {
		assertion, err := clientAssertion(f.Settings, f.Client.ID, f.assertionAudience(request.URL), f.names)
		f.owner.opts.Secrets.AddTokens(assertion)
		form.Set("client_id", f.Client.ID)
		form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		form.Set("client_assertion", assertion)
		return err
	}
	clientSecret, err := f.clientSecret(request.Context())
	method := cmp.Or(f.Client.Method, f.Settings.ClientMetadata.Get("token_endpoint_auth_method").Text(),
		preferred(f.Provider.AuthMethods, authBasic, authPost, authNone))
	f.identify(request, form, client{f.Client.ID, clientSecret, method})
	return err
}

// audienceEndpoint, as a ClientAssertionAudience, stands for the address to which the assertion is sent.
const audienceEndpoint = "endpoint"

// assertionAudience returns the aud of a client assertion. The default is the issuer and not the
// endpoint, because a server's metadata could name another provider's endpoint.
func (f *flow) assertionAudience(endpoint *url.URL) string {
	if f.Settings.ClientAssertionAudience == audienceEndpoint {
		return endpoint.String()
	}
	return cmp.Or(f.Settings.ClientAssertionAudience, f.Provider.Issuer)
}

func (f *flow) identify(request *http.Request, form url.Values, c client) {
	switch {
	case c.Secret == "" || c.Method == authNone:
		form.Set("client_id", c.ID)
	case c.Method == authPost:
		form.Set("client_id", c.ID)
		form.Set("client_secret", c.Secret)
	default:
		request.SetBasicAuth(url.QueryEscape(c.ID), url.QueryEscape(c.Secret))
		f.owner.opts.Secrets.Add(strings.TrimPrefix(request.Header.Get("Authorization"), "Basic "))
	}
}

// clientSecret returns the secret of the login's client. The secret that the user configured is used
// only for the client id that the user configured.
func (f *flow) clientSecret(ctx context.Context) (string, error) {
	switch {
	case f.Client.ID != f.Settings.ClientID:
		return f.Client.Secret, nil
	case f.Settings.ClientSecretFile != "" && f.owner.opts.ClientSecret == "":
		return f.readSecret(f.Settings.ClientSecretFile)
	case f.owner.opts.Keys != nil:
		return f.owner.opts.Keys.Reveal(ctx, f.Settings.ClientSecret)
	default:
		return f.Settings.ClientSecret, nil
	}
}

// readSecret reads a file each time: platforms rotate the tokens that they mount.
func (f *flow) readSecret(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	value, err := textfile.ReadLine(path)
	f.owner.opts.Secrets.AddTokens(value)
	return value, fault.Usage.Wrap(err)
}
