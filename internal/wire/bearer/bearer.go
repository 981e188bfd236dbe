// Package bearer implements the server side of bearer tokens: reading one from a request, sending a challenge, and publishing resource metadata.
// It does not verify tokens.
package bearer

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"mcpq/internal/wire/rawjson"
)

// WellKnown is the path under which a resource publishes its RFC 9728 document.
const WellKnown = "/.well-known/oauth-protected-resource"

// Token returns a request's bearer token. It reports false if the Authorization header is missing or has another scheme.
func Token(r *http.Request) (string, bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimSpace(token), strings.EqualFold(scheme, "Bearer")
}

// Demand answers 401 with a plain Bearer challenge, for a server that has no OAuth issuer.
func Demand(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", `Bearer realm="mcpq"`)
	http.Error(w, "a valid bearer token is needed", http.StatusUnauthorized)
}

// A Resource is an OAuth protected resource: a server that accepts the tokens of an issuer.
type Resource struct {
	URL    *url.URL
	Issuer string
	Scopes []string
}

// Challenge refuses a request with a WWW-Authenticate header that points to the resource's metadata. problem is an OAuth error code, or empty.
func (r Resource) Challenge(w http.ResponseWriter, status int, problem, description string) {
	header := fmt.Sprintf("Bearer resource_metadata=%q", r.URL.Scheme+"://"+r.URL.Host+r.metadataPath())
	if r.Scopes != nil {
		header += fmt.Sprintf(", scope=%q", strings.Join(r.Scopes, " "))
	}
	if problem != "" {
		header += fmt.Sprintf(", error=%q, error_description=%q", problem, description)
	}
	w.Header().Set("WWW-Authenticate", header)
	http.Error(w, description, status)
}

func (r Resource) metadataPath() string {
	return WellKnown + strings.TrimSuffix(r.URL.EscapedPath(), "/")
}

// Metadata returns, by ServeMux pattern, the handlers that publish the RFC 9728 document.
func (r Resource) Metadata() map[string]http.Handler {
	return map[string]http.Handler{"GET " + WellKnown: r, "GET " + r.metadataPath(): r}
}

// ServeHTTP serves the RFC 9728 metadata document.
func (r Resource) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(rawjson.Of(struct { // A client that has gone needs no answer.
		Resource string   `json:"resource"`
		Issuers  []string `json:"authorization_servers"`
		Scopes   []string `json:"scopes_supported,omitzero"`
		Methods  []string `json:"bearer_methods_supported"`
	}{r.URL.String(), []string{r.Issuer}, r.Scopes, []string{"header"}}))
}
