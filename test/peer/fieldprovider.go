package peer

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// serveQuirk answers as a particular provider would, and reports false where that is as any other.
func (p *Provider) serveQuirk(w http.ResponseWriter, r *http.Request, base string) bool {
	switch path := r.URL.Path; {
	case p.Has("walled") && path != "/realm/authorize" && r.Header.Get("X-Gate") == "":
		w.WriteHeader(http.StatusForbidden)
	case path == "/.well-known/oauth-protected-resource/mcp" && p.Has("resources"):
		reply(w, `{"resource":["https://example.com/","%s/mcp"],"authorization_servers":["%s/realm"],"scopes_supported":["read"]}`, base, base)
	case path == "/.well-known/oauth-protected-resource/mcp" && p.Get("provider") != "":
		reply(w, `{"resource":"%s/mcp","authorization_servers":["%s/realm"]}`, base, p.Get("provider"))
	case path == "/.well-known/openid-configuration" && p.Has("tenant"):
		reply(w, `{"issuer":%q,"authorization_endpoint":"%[1]s/realm/authorize","token_endpoint":"%[1]s/realm/token"}`, base)
	case path == "/realm/token" && p.Has("secret=post") && r.Form.Get("client_secret") != ClientSecret:
		w.WriteHeader(http.StatusUnauthorized)
		reply(w, `{"error":"invalid_client"}`)
	case path == "/realm/token" && p.Has("prunes") && p.registered == nil:
		http.Error(w, "no such client", http.StatusUnprocessableEntity)
	case path == "/realm/register":
		return p.registerScopes(w, r)
	case path == "/realm/authorize" && p.problemWith(r.Form) != "":
		back := url.Values{"error": {p.problemWith(r.Form)}, "state": r.Form["state"]}
		http.Redirect(w, r, r.Form.Get("redirect_uri")+"?"+back.Encode(), http.StatusFound)
	case path == "/realm/token" && p.Has("named") && !r.Form.Has("client_id"):
		w.WriteHeader(http.StatusUnauthorized)
		reply(w, `{"error":"unauthorized_client","error_description":"no client_id"}`)
	case path == "/realm/token" && p.problemWith(r.Form) != "":
		w.WriteHeader(http.StatusBadRequest)
		reply(w, `{"error":%q}`, p.problemWith(r.Form))
	default:
		return false
	}
	return true
}

func (p *Provider) registerScopes(w http.ResponseWriter, r *http.Request) bool {
	var client struct {
		Scope     string
		Redirects []string `json:"redirect_uris"`
		Grants    []string `json:"grant_types"`
	}
	_ = json.NewDecoder(r.Body).Decode(&client)
	p.note("registering %q %v", client.Scope, r.Header)
	if p.Has("unnamed") && client.Scope != "" {
		w.WriteHeader(http.StatusForbidden)
		return true
	}
	for problem, isSo := range map[string]bool{
		"invalid_redirect_uri":    p.Has("localhost") && !strings.Contains(client.Redirects[0], "localhost"),
		"invalid_client_metadata": p.Has("no-refresh") && slices.Contains(client.Grants, "refresh_token"),
	} {
		if isSo {
			w.WriteHeader(http.StatusBadRequest)
			reply(w, `{"error":%q}`, problem)
			return true
		}
	}
	p.registered = strings.Fields(client.Scope)
	return false
}

func (p *Provider) problemWith(form url.Values) string {
	scopes, isRefresh := strings.Fields(form.Get("scope")), form.Has("refresh_token")
	switch {
	case p.Has("narrow") && slices.ContainsFunc(scopes, func(scope string) bool { return !slices.Contains(p.registered, scope) }),
		slices.Contains(scopes, "api/.default") && slices.Contains(scopes, "api/named"),
		p.Has("consent=online") && slices.Contains(scopes, "offline_access"),
		isRefresh && p.Has("refresh=unscoped") && form.Has("scope"):
		return "invalid_scope"
	case isRefresh && p.Has("refresh=scoped") && !form.Has("scope"):
		return "invalid_request"
	case isRefresh && p.Has("refresh=scoped") && form.Has("resource"):
		return "invalid_target"
	case p.Has("denies"), p.Has("consent=forbidden") && form.Has("prompt"):
		return "access_denied"
	case form.Has("client_assertion") && !strings.HasSuffix(audienceOf(form.Get("client_assertion")), "/realm/token"):
		return "invalid_client"
	default:
		return ""
	}
}

func audienceOf(assertion string) string {
	var claims jwt.Claims
	if token, err := jwt.ParseSigned(assertion, []jose.SignatureAlgorithm{jose.ES256}); err == nil {
		_ = token.UnsafeClaimsWithoutVerification(&claims)
	}
	return strings.Join(claims.Audience, " ")
}

// lastingMembers returns what a token response says besides the access token.
func (p *Provider) lastingMembers(form url.Values, refresh, scope string) string {
	members := ""
	if scope == "api/.default" {
		members = `"scope":"api/.default api/named",`
	}
	if p.Has("withholds") {
		members = `"scope":"read",`
	}
	if p.Has("consent=needed") && form.Has("code") && !p.codes[form.Get("code")].Has("prompt") {
		return members
	}
	return members + fmt.Sprintf(`"refresh_token":%q,`, refresh)
}
