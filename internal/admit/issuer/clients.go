package issuer

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/weburl"
)

// A client's id is its registration, encoded in base64url, so the issuer stores no registrations.
// The id needs no signature: anybody may register any client, so forging an id gains nothing.

const (
	// maxClientID leaves room for the other parameters within the 8 KiB that gateways allow for a request line.
	maxClientID   = 2 << 10
	maxClientName = 100
)

type client struct {
	Name      string   `json:"client_name,omitzero"`
	Redirects []string `json:"redirect_uris"`
	// SecretDigest is set if the client was given a secret.
	// NeedsSecret is set if the client explicitly asked for a secret, and so must always send it.
	SecretDigest string `json:"mcpq_secret_digest,omitzero"`
	NeedsSecret  bool   `json:"mcpq_needs_secret,omitzero"`
}

type registration struct {
	client
	ID            string   `json:"client_id"`
	Issued        int64    `json:"client_id_issued_at"`
	Secret        string   `json:"client_secret,omitzero"`
	SecretExpiry  *int     `json:"client_secret_expires_at,omitzero"`
	Method        string   `json:"token_endpoint_auth_method"`
	GrantTypes    []string `json:"grant_types"`
	ResponseTypes []string `json:"response_types"`
}

func authMethods() []string { return []string{"none", "client_secret_basic", "client_secret_post"} }

// register handles dynamic client registration.
// A client gets a secret if it asks for one, or if it names no authentication method, since RFC 7591 then defaults to client_secret_basic.
func (i *Issuer) register(r *http.Request) (any, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, &problem{"invalid_client_metadata", "a registration may be up to 16KiB"}
	}
	c, err := parseClient(body)
	if err != nil {
		return nil, err
	}
	answer := registration{client: client{Name: c.Name, Redirects: c.Redirects}, Issued: time.Now().Unix(), Method: "none", GrantTypes: grantTypes(), ResponseTypes: []string{"code"}}
	c = answer.client
	if method := rawjson.Value(body).Get("token_endpoint_auth_method").Text(); method == "" || strings.HasPrefix(method, "client_secret_") && slices.Contains(authMethods(), method) {
		answer.Secret, answer.SecretExpiry, answer.Method = rand.Text()+rand.Text(), new(0), cmp.Or(method, "client_secret_basic")
		c.SecretDigest, c.NeedsSecret = digest(answer.Secret), method != ""
	}
	if answer.ID = base64.RawURLEncoding.EncodeToString(rawjson.Of(c)); len(answer.ID) > maxClientID {
		return nil, &problem{"invalid_redirect_uri", "the redirect URIs are too long; register fewer"}
	}
	return answer, nil
}

func parseClient(text []byte) (c client, err error) {
	if rawjson.Value(text).Decode(&c) != nil {
		return c, &problem{"invalid_client_metadata", "the client's metadata must be a JSON object, with an array of redirect_uris"}
	}
	if len(c.Redirects) == 0 || slices.ContainsFunc(c.Redirects, isUnfitRedirect) {
		return c, &problem{"invalid_redirect_uri", "each redirect URI must be https, http on loopback, or an app's own scheme, with no fragment"}
	}
	name := []rune(c.Name)
	c.Name = string(name[:min(len(name), maxClientName)])
	return c, nil
}

func isUnfitRedirect(uri string) bool {
	u, err := url.Parse(uri)
	switch {
	case err != nil || u.User != nil || strings.ContainsFunc(uri, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' || r == '\\' }):
		return true
	case u.Scheme == "http", u.Scheme == "https":
		return u.Hostname() == "" || !weburl.IsSecure(u)
	default:
		return slices.Contains([]string{"", "javascript", "vbscript", "data", "blob", "file", "about", "ftp", "ws", "wss"}, u.Scheme)
	}
}

func (i *Issuer) clientOf(ctx context.Context, id string) (client, error) {
	if len(id) <= maxClientID && isDocumentURL(id) && !i.opts.NoDocuments {
		c, err := i.documents.client(ctx, id)
		if failure, ok := errors.AsType[*fault.Failure](err); ok {
			if i.guesses.Take("documents", guessRate(), 1) == 0 { // The warning is rate limited, so that a stranger cannot flood the log.
				i.opts.Warn(fmt.Sprintf("the client at %.200q cannot log in: %s; if this machine cannot reach such documents, use --oauth-no-documents", id, failure.Message))
			}
			err = &problem{"invalid_client", "the client's metadata document cannot be used: " + cmp.Or(failure.Public, failure.Message)}
		}
		return client{Name: c.Name, Redirects: c.Redirects}, err
	}
	if c, ok := registered(id); ok {
		return c, nil
	}
	return client{}, &problem{"invalid_client", "the client is not registered here"}
}

func registered(id string) (client, bool) {
	text, err := base64.RawURLEncoding.DecodeString(id)
	if err != nil || len(id) > maxClientID {
		return client{}, false
	}
	c, err := parseClient(text)
	return c, err == nil
}

// checkSecret verifies a client's secret. Both arguments are the values that the client sent, not digests.
func checkSecret(id, secret string) error {
	// A client without a SecretDigest has no secret to check.
	if c, _ := registered(id); c.SecretDigest != "" && (c.NeedsSecret || secret != "") && c.SecretDigest != digest(secret) {
		return &problem{"invalid_client", "the client's secret is missing or wrong"}
	}
	return nil
}

// redirect validates a redirect URI and parses it. The URI must match a registered one exactly, except that a loopback URI may have any port.
func (c client) redirect(given string) (*url.URL, error) {
	if given == "" && len(c.Redirects) == 1 {
		given = c.Redirects[0]
	}
	if isUnfitRedirect(given) || !slices.ContainsFunc(c.Redirects, func(known string) bool { return withoutLoopbackPort(known) == withoutLoopbackPort(given) }) {
		return nil, &problem{"invalid_request", "the redirect URI is not one that the client has registered"}
	}
	return url.Parse(given)
}

func withoutLoopbackPort(uri string) string {
	if u, err := url.Parse(uri); err == nil && isLoopback(u) && u.Port() != "" {
		return strings.Replace(uri, u.Host, strings.TrimSuffix(u.Host, ":"+u.Port()), 1)
	}
	return uri
}

func isLoopback(u *url.URL) bool { return u.Scheme == "http" && weburl.IsLoopback(u.Hostname()) }
