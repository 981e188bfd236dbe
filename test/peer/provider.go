package peer

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// ClientSecret is the secret of the provider's one registered client, "known".
const ClientSecret = "SECRET-of-the-client"

// Provider is an authorization server under /realm, which approves everything,
// and a server at /mcp that wants its tokens. Every credential that it makes
// begins with SECRET. Requests to /control change its state.
type Provider struct {
	Quirks
	server http.Handler

	mu      sync.Mutex
	codes   map[string]url.Values
	tokens  map[string]string // to their scopes
	refresh map[string]string
	// registered is the scopes of the latest registration.
	registered []string
	down       bool
	polls      int
	key        jose.JSONWebKey
}

// NewProvider returns a provider with the given quirks.
func NewProvider(q Quirks) *Provider {
	p := &Provider{Quirks: q, server: NewRaw(nil), codes: map[string]url.Values{}, tokens: map[string]string{}, refresh: map[string]string{}}
	if q.Has("field") {
		p.server = NewField(q)
	}
	p.rotateKey()
	return p
}

func (p *Provider) rotateKey() {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	p.key = jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: "ES256"}
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/mcp" {
		p.protect(w, r)
		return
	}
	if r.URL.Path == "/restart" {
		p.server.ServeHTTP(w, r)
		return
	}
	_ = r.ParseForm()
	p.note("%s %s", r.URL.Path, r.Form.Encode())
	p.mu.Lock()
	defer p.mu.Unlock()
	base := "http://" + r.Host
	if p.serveQuirk(w, r, base) {
		return
	}
	switch r.URL.Path {
	case "/.well-known/oauth-protected-resource/mcp":
		reply(w, `{"resource":"%s/mcp","authorization_servers":["%s/realm"],"scopes_supported":["read"]}`, base, base)
	case "/realm/.well-known/openid-configuration":
		p.metadata(w, base)
	case "/realm/register":
		p.register(w)
	case "/realm/authorize":
		code := "SECRET" + rand.Text()
		p.codes[code] = r.Form
		http.Redirect(w, r, r.Form.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": r.Form["state"]}.Encode(), http.StatusFound)
	case "/realm/device":
		reply(w, `{"device_code":"SECRET-device","user_code":"ABCD","verification_uri":"%s/activate","interval":0.01,"expires_in":60}`, base)
	case "/realm/token":
		p.token(w, r)
	case "/realm/revoke":
		p.revoke(w, r.Form.Get("token"))
	case "/realm/keys":
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{p.key.Public()}})
	case "/control":
		p.control(w, r.Form, base)
	default:
		http.NotFound(w, r)
	}
}

// revoke, with "one-grant", ends all the tokens there are, as providers do that give a person one grant for each client.
func (p *Provider) revoke(w http.ResponseWriter, token string) {
	switch _, isLive := p.refresh[token]; {
	case p.down:
		http.Error(w, "down for repair", http.StatusServiceUnavailable)
	case isLive && p.Has("one-grant"):
		clear(p.tokens)
		clear(p.refresh)
	default:
		delete(p.tokens, token)
		delete(p.refresh, token)
	}
}

func reply(w http.ResponseWriter, format string, args ...any) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, format, args...)
}

func (p *Provider) metadata(w http.ResponseWriter, base string) {
	realm := base + "/realm"
	document := map[string]any{"issuer": realm, "code_challenge_methods_supported": []string{"S256"}, "jwks_uri": realm + "/keys"}
	for name, path := range map[string]string{
		"authorization": "authorize", "token": "token", "registration": "register", "device_authorization": "device", "revocation": "revoke",
	} {
		document[name+"_endpoint"] = realm + "/" + path
	}
	switch {
	case p.Has("other-issuer"):
		document["issuer"] = base + "/tenant"
	case p.Has("tenant"):
		document["issuer"] = base
	case p.Get("consent") != "":
		document["scopes_supported"] = []string{"openid", "offline_access"}
	case p.Get("issuer") != "":
		document["issuer"] = p.Get("issuer")
	case p.Has("no-registration"):
		delete(document, "registration_endpoint")
	case p.Has("file-url"):
		document["authorization_endpoint"] = "file:///etc/passwd"
	}
	_ = json.NewEncoder(w).Encode(document)
}

func (p *Provider) register(w http.ResponseWriter) {
	if p.Has("closed") {
		http.Error(w, "Registration is closed", http.StatusForbidden)
		return
	}
	reply(w, `{"client_id":"registered"}`)
}

func (p *Provider) token(w http.ResponseWriter, r *http.Request) {
	scope, problem := p.grant(r)
	switch {
	case p.down:
		http.Error(w, "down for repair", http.StatusServiceUnavailable)
		return
	case problem != "":
		w.WriteHeader(http.StatusBadRequest)
		_, _ = fmt.Fprintf(w, `{"error":%q,"error_description":"you sent %s"}`, problem, r.Form.Get("refresh_token"))
		return
	}
	access, refresh := "SECRET"+rand.Text(), "SECRET"+rand.Text()
	if p.Has("growing") && r.Form.Has("refresh_token") {
		access += strings.Repeat("x", 5000)
	}
	p.tokens[access] = scope
	if p.Has("sparse") && r.Form.Has("refresh_token") {
		_, _ = fmt.Fprintf(w, "access_token=%s&token_type=bearer", access)
		return
	}
	delete(p.refresh, r.Form.Get("refresh_token"))
	p.refresh[refresh] = scope
	lifetime := "3600"
	if p.Has("short") && !r.Form.Has("refresh_token") {
		lifetime = `"0.001"`
	}
	reply(w, `{"access_token":%q,"token_type":"Bearer",%s"expires_in":%s}`, access, p.lastingMembers(r.Form, refresh, scope), lifetime)
}

func (p *Provider) grant(r *http.Request) (scope, problem string) {
	form := r.Form
	if id, secret, ok := r.BasicAuth(); ok && (id != "known" || secret != ClientSecret) || !ok && form.Get("client_id") == "known" && !p.Has("secret=post") {
		return "", "invalid_client"
	}
	switch grant := form.Get("grant_type"); {
	case p.Has("entra") && form.Has("resource"):
		return "", "invalid_target"
	case grant == "authorization_code":
		sum, asked := sha256.Sum256([]byte(form.Get("code_verifier"))), p.codes[form.Get("code")]
		if asked.Get("code_challenge") != base64.RawURLEncoding.EncodeToString(sum[:]) || asked.Get("redirect_uri") != form.Get("redirect_uri") {
			return "", "invalid_grant"
		}
		return asked.Get("scope"), ""
	case grant == "refresh_token":
		if scope, known := p.refresh[form.Get("refresh_token")]; known {
			return scope, ""
		}
		return "", "invalid_grant"
	case strings.HasSuffix(grant, "device_code") && p.polls == 0:
		p.polls++
		return "", "authorization_pending"
	default:
		return form.Get("scope"), ""
	}
}

func (p *Provider) control(w http.ResponseWriter, form url.Values, base string) {
	switch form.Get("do") {
	case "expire":
		clear(p.tokens)
	case "revoke":
		clear(p.tokens)
		clear(p.refresh)
	case "down", "up":
		p.down = form.Get("do") == "down"
	case "rotate":
		p.rotateKey()
	case "unregister":
		p.registered = nil
	case "key":
		_ = json.NewEncoder(w).Encode(p.key)
	case "mint":
		lifetime, _ := time.ParseDuration(form.Get("for"))
		signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: p.key}, nil)
		token, _ := jwt.Signed(signer).Claims(map[string]any{
			"iss": base + "/realm" + form.Get("iss"), "sub": form.Get("sub"), "aud": form.Get("aud"), "scope": form.Get("scope"), "exp": time.Now().Add(lifetime).Unix(),
		}).Serialize()
		_, _ = fmt.Fprint(w, token)
	}
}

// protect, with "late", challenges only calls. With "step-up", calls need the scope "write".
func (p *Provider) protect(w http.ResponseWriter, r *http.Request) {
	body := peek(r)
	isCall := strings.Contains(body, "tools/call")
	p.mu.Lock()
	scope, valid := p.tokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
	p.mu.Unlock()
	switch {
	case !valid && (isCall || !p.Has("late")):
		w.Header().Set("WWW-Authenticate", `Bearer realm="test"`)
		http.Error(w, "rejected "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	case isCall && p.Has("step-up") && !strings.Contains(scope, "write"):
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="write"`)
		w.WriteHeader(http.StatusForbidden)
	case isCall && p.Has("leak"):
		var m rawMessage
		_ = json.Unmarshal([]byte(body), &m)
		reply(w, "%s", m.fail(1, fmt.Sprintf(`,"data":%q`, r.Header.Get("Authorization"))))
	default:
		p.server.ServeHTTP(w, r)
	}
}

func peek(r *http.Request) string {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	return string(body)
}
