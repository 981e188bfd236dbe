package issuer

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhereTheUserIsSent(t *testing.T) {
	h := newHost(t, "")
	for change, want := range map[string]string{
		"":                                      callback + "?code=",
		"redirect_uri=http://127.0.0.1:5555/cb": "http://127.0.0.1:5555/cb?code=",
		"redirect_uri=cursor://app/cb":          "cursor://app/cb?code=",
		"redirect_uri=http://127.0.0.1:1/cb&resource=a:b": "http://127.0.0.1:1/cb?error=invalid_target",

		"redirect_uri=http://127.0.0.1:1/other": "", "redirect_uri=https://host.example:444/callback": "", "redirect_uri=" + callback + "/": "",
		"redirect_uri=": "", "client_id=unknown": "", "resource=https://other.example/mcp": "",
		"code_challenge_method=plain": "", "code_challenge=": "", "response_type=token": "",
	} {
		w := h.send("POST", h.page(change), "token="+passphrase)
		if to := w.Header().Get("Location"); !strings.HasPrefix(to, want) || want == "" && (to != "" || w.Code != http.StatusBadRequest) {
			t.Errorf("%s: got %d to %q, want %q", change, w.Code, to, want)
		}
	}
	if to := h.send("POST", h.page(""), "decision=deny&token="+passphrase).Header().Get("Location"); !strings.HasPrefix(to, callback+"?error=access_denied") {
		t.Errorf("Deny leads to %q", to)
	}
}

func TestUnfitRedirectsCannotBeRegistered(t *testing.T) {
	h := newHost(t, "")
	for _, uri := range []string{
		"http://host.example/cb", "JavaScript:alert(1)", "data:text/html,x", "/cb", callback + "#x", "https://good.example@host.example/",
		"https://h\u043est.example/", "https:host.example", callback + strings.Repeat("x", maxClientID),
	} {
		h.expectError(h.registered(`{"redirect_uris":["`+uri+`"]}`), "invalid_redirect_uri")
	}
	h.expectError(h.registered(strings.Repeat(" ", maxBody+1)), "invalid_client_metadata")
}

func TestThePageKeepsTextAsTextAndStaysOnItsOwnSite(t *testing.T) {
	h := newHost(t, "")
	w := h.send("GET", h.page(""), "")
	if page := w.Body.String(); !strings.Contains(page, "<bdi>A &lt;b&gt;host&lt;/b&gt;</bdi>") || !strings.Contains(page, "<strong>host.example</strong>") {
		t.Errorf("the page is %s", page)
	}
	if policy := w.Header().Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") {
		t.Errorf("the policy is %q", policy)
	}
	for _, header := range []string{"Origin: https://host.example", "Sec-Fetch-Site: cross-site"} {
		if w := h.send("POST", h.page(""), "token="+passphrase, header); w.Code != http.StatusForbidden {
			t.Errorf("a form with %s got %d", header, w.Code)
		}
	}
}

func TestWrongGuessesAreSlowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, "")
		for range guessRate().Count {
			h.code()
			if w := h.send("POST", h.page(""), "token=wrong"); w.Code != http.StatusForbidden {
				t.Errorf("a wrong guess got %d", w.Code)
			}
		}
		if w := h.send("POST", h.page(""), "token="+passphrase, "X-Forwarded-For: 192.0.2.77"); w.Code != http.StatusTooManyRequests {
			t.Errorf("the next guess got %d", w.Code)
		}
		time.Sleep(guessRate().Each)
		h.code()
	})
}

func TestAClientMayBeItsDocument(t *testing.T) {
	h := newHost(t, "")
	h.client = "https://host.example/client.json"
	h.documents = newDocuments(func(context.Context, string) ([]byte, error) {
		return []byte(`{"client_id":"https://host.example/client.json","redirect_uris":["` + callback + `"]}`), nil
	})
	h.expectAccess(h.logIn(), true)
	if page := h.send("GET", h.page("client_id=https://host.example/copy.json"), "").Body.String(); !strings.Contains(page, "not its own URL") {
		t.Errorf("another's document gave %s", page)
	}
	h.expectWarning("copy.json")
	h.opts.NoDocuments = true
	metadata := h.send("GET", "/.well-known/oauth-authorization-server", "").Body.String()
	if h.send("GET", h.page(""), "").Code != http.StatusBadRequest || strings.Contains(metadata, `document_supported":true`) {
		t.Error("documents are still taken, or advertised")
	}
}

func TestNoDocumentIsFetchedFromThisMachine(t *testing.T) {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	server.StartTLS()
	defer server.Close()
	h := newHost(t, "")
	for _, base := range []string{server.URL, strings.Replace(server.URL, "127.0.0.1", "localhost", 1)} {
		if page := h.send("GET", h.page("client_id="+base+"/client.json"), "").Body.String(); !strings.Contains(page, "public address") {
			t.Errorf("the page is %s", page)
		}
	}
	if h.expectWarning("--oauth-no-documents"); connections.Load() > 0 {
		t.Error("the issuer connected")
	}
}

func TestATokenIsTakenAsItIsPasted(t *testing.T) {
	h := newHost(t, "")
	for _, pasted := range []string{"Bearer " + passphrase, "Authorization: bearer " + passphrase + "\n", "\uFEFF" + passphrase, "the-\u200Btoken", `"the-token"`} {
		if w := h.send("POST", h.page(""), url.Values{"token": {pasted}}.Encode()); w.Code != http.StatusSeeOther {
			t.Errorf("%q got %d", pasted, w.Code)
		}
	}
}

func TestBackShowsNoFormOfALoginThatHasEnded(t *testing.T) {
	h := newHost(t, "")
	cookie := "Cookie: " + h.send("POST", h.page(""), "token="+passphrase).Header().Get("Set-Cookie")
	for changes, want := range map[string]string{"": "This login has ended", "state=another": "<form"} {
		if page := h.send("GET", h.page(changes), "", cookie).Body.String(); !strings.Contains(page, want) {
			t.Errorf("the page lacks %q: %s", want, page)
		}
	}
}

func TestEveryURLOfTheServerIsItsResource(t *testing.T) {
	h := newHost(t, "")
	for given, want := range map[string]int{
		"https://mcp.example.com": 200, "https://mcp.example.com/mcp/?from=plugin": 200, "https://mcp.example.com/sse": 200,
		"https://mcp.example.com/other": 400, "http://mcp.example.com/mcp": 400, "https://mcp.example.com.evil.example/mcp": 400,
	} {
		if got := h.send("GET", h.page("resource="+url.QueryEscape(given)), "").Code; got != want {
			t.Errorf("%s got %d, want %d", given, got, want)
		}
	}
}
