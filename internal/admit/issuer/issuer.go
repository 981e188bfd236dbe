// Package issuer is a small OAuth authorization server, at which a proxy's callers log in with their tokens.
//
// It keeps nothing for anybody who has not shown a caller's token. Replicas work as one if they share its folder.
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
	// refreshLifetime begins anew with each refresh.
	refreshLifetime = 30 * 24 * time.Hour
	// refreshGrace is how long a refresh token still works once it is used, for a host that races itself.
	refreshGrace = 30 * time.Second

	maxBody     = 16 << 10
	bodyTimeout = 10 * time.Second
)

// Accounts are those who may log in, as they are now.
type Accounts interface {
	// AccountOf returns whose a token is, as a word that is fit for a file's name.
	AccountOf(token string) (account string, ok bool)
	// NameOf returns nothing for an account that is no more.
	NameOf(account string) string
}

// Options configure an Issuer. All but NoDocuments are required.
type Options struct {
	// Resource is the URL of the server that the tokens are for. The issuer's own is that without its last step.
	Resource *url.URL
	Accounts Accounts
	// Dir has a folder of state for each Resource, so that no token is good for another.
	Dir string
	// NoDocuments has every client register, for a machine that cannot fetch their metadata documents.
	NoDocuments bool
	// Warn hears of what only the operator can mend.
	Warn func(string)
	// Notef hears of logins, and of signs that somebody else is trying.
	Notef func(format string, args ...any)
}

// An Issuer is safe for concurrent use.
type Issuer struct {
	opts      Options
	url       *url.URL
	store     *store
	documents *documents
	guesses   throttle.Throttle
}

// New returns an Issuer, having made sure that it can keep its state.
func New(ctx context.Context, opts Options) (*Issuer, error) {
	own := *opts.Resource
	own.Path, own.RawPath, own.RawQuery, own.Fragment = own.Path[:max(strings.LastIndex(own.Path, "/"), 0)], "", "", ""
	s, err := openStore(ctx, filepath.Join(opts.Dir, home.Name(opts.Resource.String())), opts.Warn)
	return &Issuer{opts: opts, url: &own, store: s, documents: newDocuments(fetchPublic)}, err
}

// Handlers returns the endpoints by ServeMux pattern. Each is there with and
// without the path of the issuer's URL, which a gateway may or may not take off.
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

// withCORS lets in a host that is a web page. No endpoint goes by cookies, so another page gains nothing by it.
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

// A problem is one of OAuth's errors.
type problem struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (p *problem) Error() string { return p.Description }

// serveJSON answers with what serve returns. An error that is no problem is the operator's, and is not shown.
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
	return &problem{"temporarily_unavailable", "the server cannot keep its logins; its log says why"}
}

func limitBody(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout)) // A broken connection fails the read.
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(rawjson.Of(value)) // A client that has gone needs no answer.
}

// checkSingle refuses a repeated parameter, which a client and a gateway might each read in its own way.
func checkSingle(params url.Values) error {
	for name, values := range params {
		if len(values) > 1 && name != "resource" {
			return &problem{"invalid_request", "a parameter is given twice"}
		}
	}
	return nil
}
