package auth

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/setting"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/page"
	"mcpq/internal/wire/weburl"
)

// These redirect URIs have no port, so a free one is chosen.
const (
	defaultRedirectURI = "http://127.0.0.1/callback"
	namedRedirectURI   = "http://localhost/callback"
)

// secondClickTime is how long the callback keeps serving the result page after the login ends. After a
// double click on the provider's button, a browser drops the first request and makes another.
const secondClickTime = time.Second

var errOneMoreStep = errors.New("the provider is asked once more")

// A callback is the local HTTP server that receives the provider's redirect. The login's goroutine owns
// it. That goroutine sets outcome and then closes reported, after which the handlers may read outcome.
type callback struct {
	redirectURI, path, state string

	server    http.Server
	responses chan url.Values
	reported  chan struct{}
	outcome   error
	// sawBrowser is set once a request has come from a browser, as opposed to a script.
	sawBrowser atomic.Bool
}

func wantsAnyPort(redirectURI string) bool {
	u, err := url.Parse(redirectURI)
	return err == nil && (u.Port() == "" || u.Port() == "0")
}

func withoutPort(redirectURI string) string {
	u, err := url.Parse(redirectURI)
	if err != nil {
		return ""
	}
	return u.Scheme + u.Hostname() + u.Path
}

// listenForCallback returns a callback, which listens only if redirectURI is an http URL on loopback.
// For any other URI, the user must paste the redirect.
func listenForCallback(redirectURI, state string, names setting.Namer) (*callback, error) {
	u, err := url.Parse(redirectURI)
	if err != nil || u.Scheme == "" {
		return nil, fault.Usage.Errorf(names.In("{RedirectURI} %q is not a URL"), redirectURI)
	}
	cb := &callback{
		redirectURI: redirectURI, path: cmp.Or(u.Path, "/"), state: state,
		responses: make(chan url.Values, 1), reported: make(chan struct{}),
	}
	cb.server.Handler, cb.server.ReadHeaderTimeout = cb, requestTimeout
	if u.Scheme != "http" || !weburl.IsLoopback(u.Hostname()) {
		return cb, nil
	}
	port, err := cb.listen(u.Hostname(), cmp.Or(u.Port(), "0"))
	if err != nil {
		return nil, fault.Auth.Errorf(names.In("cannot listen for the login's redirect: %w; choose another {RedirectURI}"), err)
	}
	if wantsAnyPort(redirectURI) {
		u.Host = net.JoinHostPort(u.Hostname(), port)
		cb.redirectURI = u.String()
	}
	return cb, nil
}

func (cb *callback) listen(host, port string) (string, error) {
	if net.ParseIP(host) == nil { // A browser may resolve localhost to IPv4 or to IPv6.
		port, err := cb.listen("127.0.0.1", port)
		if err == nil {
			_, _ = cb.listen("::1", port) // Without IPv6, listening on IPv4 is enough.
		}
		return port, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return "", err
	}
	go func() { _ = cb.server.Serve(listener) }() // It returns only when the callback is closed.
	_, port, err = net.SplitHostPort(listener.Addr().String())
	return port, err
}

// offer accepts an authorization response if its state matches this login, and reports whether it did. Any other response is ignored.
func (cb *callback) offer(response url.Values) bool {
	if subtle.ConstantTimeCompare([]byte(response.Get("state")), []byte(cb.state)) != 1 {
		return false
	}
	select {
	case cb.responses <- response:
	default:
	}
	return true
}

// ServeHTTP receives the redirect and shows the login's result. The page never includes text from the request.
func (cb *callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != cb.path || !cb.offer(r.URL.Query()) {
		page.Say(w, http.StatusBadRequest, "This is not the login that mcpq is waiting for", "Use the address that mcpq printed last, or log in again.")
		return
	}
	if r.Header.Get("Sec-Fetch-Mode") == "navigate" || strings.Contains(r.Header.Get("Accept"), "text/html") {
		cb.sawBrowser.Store(true)
	}
	if _, err := wait.On(r.Context(), cb.reported); err != nil {
		return
	}
	switch rejected, ok := errors.AsType[*rejection](cb.outcome); {
	case cb.outcome == nil:
		page.Say(w, http.StatusOK, "You are logged in", "You can close this tab.")
	case errors.Is(cb.outcome, errOneMoreStep):
		page.Say(w, http.StatusOK, "One more step", "mcpq has to ask the provider once more, and opens another tab for that. You can close this one.")
	case ok && rejected.code == "access_denied":
		page.Say(w, http.StatusForbidden, "You denied the login", "mcpq has no access to the server. If you did not choose that, ask the server's operator.")
	default:
		page.Say(w, http.StatusBadRequest, "The login failed", "mcpq says why in the terminal, or in its host's log.")
	}
}

func (cb *callback) await(ctx context.Context) (url.Values, error) { return wait.On(ctx, cb.responses) }

// end publishes the outcome, gives the handlers time to send the result page, and stops listening.
func (cb *callback) end(outcome error) {
	cb.outcome = outcome
	if close(cb.reported); cb.sawBrowser.Load() {
		time.Sleep(secondClickTime)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond)
	defer cancel()
	if cb.server.Shutdown(ctx) != nil {
		_ = cb.server.Close() // The server is shutting down, so the error is of no use.
	}
}
