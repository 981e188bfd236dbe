package issuer

import (
	"cmp"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"mcpq/internal/wire/rawjson"
)

const (
	resource   = "https://mcp.example.com/mcp"
	callback   = "https://host.example/callback"
	passphrase = "the-token"
	verifier   = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
	// challenge is that of verifier, as RFC 7636 gives it.
	challenge = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
)

type oneAccount struct{ removed bool }

func (a *oneAccount) AccountOf(token string) (string, bool) {
	return "ann", token == passphrase && !a.removed
}
func (a *oneAccount) NameOf(account string) string {
	if account != "ann" || a.removed {
		return ""
	}
	return account
}

// A host is a client with its user, at one issuer.
type host struct {
	*testing.T
	*Issuer
	mux    *http.ServeMux
	client string
	// warnings fail the test unless it takes them.
	warnings []string
}

// newHost registers a client. Issuers with one folder are replicas.
func newHost(t *testing.T, dir string) *host {
	t.Helper()
	own, _ := url.Parse(resource)
	h := &host{T: t, mux: http.NewServeMux()}
	i, err := New(t.Context(), Options{Resource: own, Accounts: new(oneAccount), Dir: cmp.Or(dir, t.TempDir()),
		Warn: func(line string) { h.warnings = append(h.warnings, line) }, Notef: t.Logf})
	if err != nil {
		t.Fatal(err)
	}
	h.Issuer = i
	t.Cleanup(func() {
		if h.warnings != nil {
			t.Errorf("the operator was warned: %q", h.warnings)
		}
	})
	for pattern, handler := range i.Handlers() {
		h.mux.Handle(pattern, handler)
	}
	h.client = h.registered(`{"client_name":"A <b>host</b>\u202e","redirect_uris":["` + callback + `","http://127.0.0.1:1/cb","cursor://app/cb"]}`).Get("client_id").Text()
	return h
}

func (h *host) send(method, target, body string, header ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, "https://mcp.example.com"+target, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, line := range header {
		name, value, _ := strings.Cut(line, ": ")
		r.Header.Set(name, value)
	}
	h.mux.ServeHTTP(w, r)
	return w
}

func (h *host) registered(metadata string) rawjson.Value {
	return h.send("POST", "/register", metadata).Body.Bytes()
}

// amended returns a query with the parameters of changes in place of its own.
func amended(usual url.Values, changes string) string {
	changed, _ := url.ParseQuery(changes)
	maps.Copy(usual, changed)
	return usual.Encode()
}

func (h *host) page(changes string) string {
	return "/authorize?" + amended(url.Values{
		"client_id": {h.client}, "redirect_uri": {callback}, "response_type": {"code"}, "state": {"s 1"},
		"code_challenge": {challenge}, "code_challenge_method": {"S256"}, "resource": {resource},
	}, changes)
}

func (h *host) code() string {
	h.Helper()
	to, err := url.Parse(h.send("POST", h.page(""), "token="+passphrase).Header().Get("Location"))
	if err != nil || to.Query().Get("state") != "s 1" || to.Query().Get("iss") != "https://mcp.example.com" {
		h.Fatalf("the user was sent to %v, %v", to, err)
	}
	return to.Query().Get("code")
}

func (h *host) exchange(code, changes string) rawjson.Value {
	return h.send("POST", "/token", amended(url.Values{
		"grant_type": {"authorization_code"}, "code": {code}, "code_verifier": {verifier},
		"client_id": {h.client}, "redirect_uri": {callback}, "resource": {resource},
	}, changes)).Body.Bytes()
}

func (h *host) logIn() rawjson.Value { return h.exchange(h.code(), "") }

func (h *host) refresh(tokens rawjson.Value) rawjson.Value {
	return h.exchange("", "grant_type=refresh_token&refresh_token="+tokens.Get("refresh_token").Text())
}

func (h *host) expectAccess(tokens rawjson.Value, want bool) {
	h.Helper()
	if _, got := h.Verify(tokens.Get("access_token").Text()); got != want || tokens.Get("access_token") == nil {
		h.Errorf("access is %v with %s", got, tokens)
	}
}

func (h *host) expectError(answer rawjson.Value, want string) {
	h.Helper()
	if !answer.Get("error").Is(want) {
		h.Errorf("got %s, want %s", answer, want)
	}
}

func (h *host) expectWarning(text string) {
	h.Helper()
	if !strings.Contains(strings.Join(h.warnings, "\n"), text) {
		h.Errorf("the warnings are %q, without %q", h.warnings, text)
	}
	h.warnings = nil
}
