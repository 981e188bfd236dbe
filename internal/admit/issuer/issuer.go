// Package issuer is a small OAuth authorization server, at which a proxy's callers log in with their tokens.
//
// It stores state only after a user has presented a valid caller token.
// Several replicas of a proxy act as one issuer if they share its state folder.
package issuer

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"mcpq/internal/base/throttle"
	"mcpq/internal/system/home"
	"mcpq/internal/wire/rawjson"
)

const (
	codeLifetime   = 2 * time.Minute
	accessLifetime = 15 * time.Minute
	// refreshLifetime is how long a refresh token lasts. Each refresh issues a new token with the full lifetime.
	refreshLifetime = 30 * 24 * time.Hour
	// refreshGrace is how long a refresh token stays valid after its first use, since a host may send concurrent refreshes.
	refreshGrace = 30 * time.Second

	maxBody     = 16 << 10
	bodyTimeout = 10 * time.Second
)

// Accounts looks up the callers who may currently log in.
type Accounts interface {
	// AccountOf returns the account that a caller token belongs to. The account is safe to use as a file name.
	AccountOf(token string) (account string, ok bool)
	// NameOf returns the caller's name, or "" if the account does not exist.
	NameOf(account string) string
}

// Options configure an Issuer. All but NoDocuments are required.
type Options struct {
	// Resource is the URL of the server that the tokens are for. The issuer's URL is this URL without its last path segment.
	Resource *url.URL
	Accounts Accounts
	// Dir holds the issuer's state. Each Resource has its own subfolder, so a token for one resource is not valid for another.
	Dir string
	// NoDocuments turns off client metadata documents, so that every client must register. Use it where they cannot be fetched.
	NoDocuments bool
	// Warn receives problems that only the operator can fix.
	Warn func(string)
	// Notef logs logins, and failed attempts that may indicate an attack.
	Notef func(format string, args ...any)
}

// An Issuer is the OAuth authorization server for one resource. It is safe for concurrent use.
type Issuer struct {
	opts      Options
	url       *url.URL
	store     *store
	documents *documents
	guesses   throttle.Throttle
}

// New returns an Issuer. It fails if the state folder is not writable.
func New(ctx context.Context, opts Options) (*Issuer, error) {
	own := *opts.Resource
	own.Path, own.RawPath, own.RawQuery, own.Fragment = own.Path[:max(strings.LastIndex(own.Path, "/"), 0)], "", "", ""
	s, err := openStore(ctx, filepath.Join(opts.Dir, home.Name(opts.Resource.String())), opts.Warn)
	return &Issuer{opts: opts, url: &own, store: s, documents: newDocuments(fetchPublic)}, err
}

// Handlers returns the endpoints, keyed by ServeMux pattern.
// Each endpoint is served both with and without the path of the issuer's URL, because a gateway may or may not strip that prefix.
func (i *Issuer) Handlers() map[string]http.Handler {
	const wellKnown = "/.well-known/oauth-authorization-server"
	handlers := map[string]http.Handler{}
	forAnyOrigin := func(method, path string, serve http.HandlerFunc) {
		handlers[method+" "+path], handlers["OPTIONS "+path] = withCORS(serve), withCORS(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusNoContent)
		})
	}
	for wellKnown, path := range i.metadataPaths() {
		forAnyOrigin(http.MethodGet, wellKnown, func(w http.ResponseWriter, r *http.Request) { i.resource(r, path).ServeHTTP(w, r) })
	}
	for _, path := range []string{"", i.url.EscapedPath()} {
		forAnyOrigin(http.MethodGet, wellKnown+path, i.serveMetadata)
		forAnyOrigin(http.MethodPost, path+"/register", i.serveJSON(http.StatusCreated, i.register))
		forAnyOrigin(http.MethodPost, path+"/token", i.serveJSON(http.StatusOK, i.grant))
		forAnyOrigin(http.MethodPost, path+"/revoke", i.serveJSON(http.StatusOK, i.revoke))
		handlers["GET "+path+"/authorize"] = http.HandlerFunc(i.serveAuthorize)
		handlers["POST "+path+"/authorize"] = i.fromOwnPage(i.serveAuthorize)
	}
	return handlers
}

// withCORS allows requests from any origin, for hosts that run in a browser. This is safe because no endpoint authenticates by cookie.
func withCORS(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Access-Control-Allow-Headers", "Authorization, *")
		serve(w, r)
	}
}

type metadata struct {
	Issuer            string   `json:"issuer"`
	Authorization     string   `json:"authorization_endpoint"`
	Token             string   `json:"token_endpoint"`
	Registration      string   `json:"registration_endpoint"`
	Revocation        string   `json:"revocation_endpoint"`
	ResponseTypes     []string `json:"response_types_supported"`
	GrantTypes        []string `json:"grant_types_supported"`
	ChallengeMethods  []string `json:"code_challenge_methods_supported"`
	TokenMethods      []string `json:"token_endpoint_auth_methods_supported"`
	RevocationMethods []string `json:"revocation_endpoint_auth_methods_supported"`
	NamesItself       bool     `json:"authorization_response_iss_parameter_supported"`
	TakesDocuments    bool     `json:"client_id_metadata_document_supported"`
}

func grantTypes() []string { return []string{"authorization_code", "refresh_token"} }

func (i *Issuer) serveMetadata(w http.ResponseWriter, _ *http.Request) {
	own := i.url.String()
	writeJSON(w, http.StatusOK, metadata{
		Issuer: own, Authorization: own + "/authorize", Token: own + "/token", Registration: own + "/register", Revocation: own + "/revoke",
		ResponseTypes: []string{"code"}, GrantTypes: grantTypes(), ChallengeMethods: []string{"S256"},
		TokenMethods: authMethods(), RevocationMethods: authMethods(), NamesItself: true, TakesDocuments: !i.opts.NoDocuments,
	})
}

// A problem is an OAuth error response.
type problem struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (p *problem) Error() string { return p.Description }

// serveJSON returns a handler that writes serve's result as JSON.
// An error that is not a *problem is internal: it is logged for the operator, and the client gets a generic error.
func (i *Issuer) serveJSON(status int, serve func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		limitBody(w, r)
		w.Header().Set("Cache-Control", "no-store")
		answer, err := serve(r)
		switch known, isProblem := errors.AsType[*problem](err); {
		case isProblem && known.Code == "invalid_client":
			w.Header().Set("WWW-Authenticate", `Basic realm="mcpq"`)
			writeJSON(w, http.StatusUnauthorized, known)
		case isProblem:
			writeJSON(w, http.StatusBadRequest, known)
		case err != nil:
			writeJSON(w, http.StatusServiceUnavailable, i.ownFault(err))
		default:
			writeJSON(w, status, answer)
		}
	}
}

func (i *Issuer) ownFault(err error) *problem {
	i.opts.Warn("a login failed: " + err.Error())
	return &problem{"temporarily_unavailable", "the server cannot save logins; its log says why"}
}

func limitBody(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout)) // If the connection is broken, the read reports it.
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(rawjson.Of(value)) // A write fails only if the client has disconnected.
}

// checkSingle refuses a repeated parameter, because a client and a gateway might each pick a different one of its values.
func checkSingle(params url.Values) error {
	for name, values := range params {
		if len(values) > 1 && name != "resource" {
			return &problem{"invalid_request", "a parameter is given twice"}
		}
	}
	return nil
}
