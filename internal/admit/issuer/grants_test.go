package issuer

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"mcpq/internal/wire/rawjson"
)

func TestACodeNeedsAllThatItWasGivenFor(t *testing.T) {
	h := newHost(t, "")
	for change, want := range map[string]string{
		"code_verifier=" + strings.Repeat("x", 43): "invalid_grant",
		"code_verifier=":                     "invalid_grant",
		"redirect_uri=http://127.0.0.1:1/cb": "invalid_grant",
		"client_id=":                         "invalid_grant",
		"client_secret=wrong":                "invalid_client",
		"client_id=another":                  "invalid_grant",
		"code=mcpq.code.../../ann.x.y":       "invalid_grant",
		"resource=https://other.example/mcp": "invalid_target",
		"grant_type=password":                "unsupported_grant_type",
		"client_id=a&client_id=b":            "invalid_request",
	} {
		h.expectError(h.exchange(h.code(), change), want)
	}
	h.expectAccess(h.logIn(), true)
}

func TestAReusedCodeEndsItsLogin(t *testing.T) {
	h := newHost(t, "")
	code, other := h.code(), h.logIn()
	tokens := h.exchange(code, "")
	h.expectAccess(tokens, true)
	h.expectError(h.exchange(code, ""), "invalid_grant")
	h.expectAccess(tokens, false)
	h.expectAccess(other, true)
}

func TestNoTokenPassesForAnotherKind(t *testing.T) {
	h := newHost(t, "")
	tokens := h.logIn()
	refresh := tokens.Get("refresh_token").Text()
	for _, token := range []string{h.code(), refresh, strings.Replace(refresh, "refresh", "access", 1)} {
		h.expectAccess(rawjson.NewObject().WithText("access_token", token), false)
	}
	h.expectError(h.refresh(tokens.With("refresh_token", tokens.Get("access_token"))), "invalid_grant")
}

func TestLifetimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, "")
		code, tokens := h.code(), h.logIn()
		time.Sleep(accessLifetime + time.Second)
		h.expectError(h.exchange(code, ""), "invalid_grant")
		h.expectAccess(tokens, false)
		tokens = h.refresh(tokens)
		h.expectAccess(tokens, true)
		time.Sleep(refreshLifetime + time.Second)
		h.expectError(h.refresh(tokens), "invalid_grant")
	})
}

func TestARaceIsForgivenAndAStaleRefreshIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, "")
		first, raced := h.logIn(), make([]rawjson.Value, 4)
		var all sync.WaitGroup
		for i := range raced {
			all.Go(func() { raced[i] = h.refresh(first) })
		}
		all.Wait()
		for _, tokens := range raced {
			h.expectAccess(tokens, true)
		}
		time.Sleep(2 * refreshGrace)
		latest := h.refresh(raced[1])
		h.expectAccess(latest, true)
		h.expectError(h.refresh(first), "invalid_grant")
		h.expectAccess(latest, false)
		h.expectError(h.refresh(latest), "invalid_grant")
	})
}

func TestReplicasShareLoginsAndTheirEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		a, b := newHost(t, dir), newHost(t, dir)
		b.client = a.client
		tokens := a.refresh(b.exchange(a.code(), ""))
		b.expectAccess(tokens, true)
		a.send("POST", "/revoke", "token="+tokens.Get("refresh_token").Text())
		a.expectAccess(tokens, false)
		time.Sleep(rereadAfter)
		b.expectAccess(tokens, false)
	})
}

func TestRemovingTheCallerEndsItsLogins(t *testing.T) {
	h := newHost(t, "")
	tokens := h.logIn()
	h.opts.Accounts.(*oneAccount).removed = true
	h.expectAccess(tokens, false)
	h.expectError(h.refresh(tokens), "invalid_grant")
}

func TestStateIsBoundedAndHoldsNoToken(t *testing.T) {
	h := newHost(t, "")
	h.send("POST", h.page(""), "token=wrong")
	if files, _ := filepath.Glob(filepath.Join(h.store.dir, "*.json")); files != nil {
		t.Errorf("a stranger has made %s", files)
	}
	oldest := h.logIn()
	for range maxLogins {
		h.code()
	}
	tokens := h.logIn()
	for range 2 * maxOfKind {
		tokens = h.refresh(tokens)
	}
	h.expectAccess(oldest, false)
	h.expectAccess(tokens, true)
	text, err := os.ReadFile(h.store.path("ann"))
	stored := rawjson.Value(text)
	if err != nil || strings.Contains(string(text), "mcpq.") || stored.Get("version").Float() != 1 ||
		strings.Count(string(text), `"digest"`) > maxLogins+2*maxOfKind {
		t.Errorf("the state is %s, %v", text, err)
	}
}

func TestVersion1Opens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // Its clock begins with the year 2000.
		h := newHost(t, "")
		const token = "mcpq.refresh.ann.L.secret"
		sample := `{"logins":[{"id":"L","client":"` + digest(h.client) + `","redirect":"","challenge":"","used":"2000-01-01T00:00:00Z","tokens":[` +
			`{"kind":"refresh","digest":"` + digest(token) + `","expires":"2000-01-31T00:00:00Z","spent":"2000-01-01T00:00:00Z"}]}],"version":1}`
		if err := os.WriteFile(h.store.path("ann"), []byte(sample), 0o600); err != nil {
			t.Fatal(err)
		}
		h.expectAccess(h.refresh(rawjson.NewObject().WithText("refresh_token", token)), true)
	})
}

func TestAPublicClientNeedsNoRedirectAndNoIDInARefresh(t *testing.T) {
	h := newHost(t, "")
	tokens := h.exchange(h.code(), "redirect_uri=")
	h.expectAccess(h.exchange("", "client_id=&grant_type=refresh_token&refresh_token="+tokens.Get("refresh_token").Text()), true)
}

func TestAClientThatAskedForASecretMustSendIt(t *testing.T) {
	h := newHost(t, "")
	registered := h.registered(`{"token_endpoint_auth_method":"client_secret_post","redirect_uris":["` + callback + `"]}`)
	h.client = registered.Get("client_id").Text()
	secret := "client_secret=" + registered.Get("client_secret").Text()
	h.expectError(h.exchange(h.code(), ""), "invalid_client")
	refresh := "grant_type=refresh_token&refresh_token=" + h.exchange(h.code(), secret).Get("refresh_token").Text()
	h.expectError(h.exchange("", refresh), "invalid_client")
	h.expectError(h.exchange("", refresh+"&client_id="), "invalid_grant")
	h.expectAccess(h.exchange("", refresh+"&"+secret), true)
}
