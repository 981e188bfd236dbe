package auth

import (
	"context"
	"net/http"
	"net/url"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/sendonce"
	"mcpq/internal/wire/skiplogin"
	"mcpq/internal/wire/weburl"
)

// Keys are credentials that do not come from OAuth, such as API keys from a password manager.
type Keys interface {
	// Add returns a copy of the request with the keys added. If the server refuses it, renew fetches the keys
	// again and reports whether they have changed. All requests that used the same keys share one renewal.
	Add(request *http.Request) (_ *http.Request, renew func() (bool, error), _ error)
	// Reveal returns the value that a setting, such as ClientSecret, stands for.
	Reveal(ctx context.Context, setting string) (string, error)
}

// WithKeys returns a transport that adds keys to the requests for a server's origin. After a 401 it renews
// them, and sends the request again if that is known not to have run. Keys may be nil.
func WithKeys(base *http.Transport, server *url.URL, keys Keys, watch Watcher) http.RoundTripper {
	var sender http.RoundTripper = sendonce.Transport{Base: base}
	if watch != nil {
		sender = watch(sender)
	}
	if keys == nil {
		return sender
	}
	return keyTransport{sender, server, keys}
}

type keyTransport struct {
	base   http.RoundTripper
	server *url.URL
	keys   Keys
}

func (t keyTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !weburl.SameOrigin(request.URL, t.server) {
		return t.base.RoundTrip(request)
	}
	response, renew, err := t.send(request)
	if err != nil || response.StatusCode != http.StatusUnauthorized || request.Method == http.MethodDelete {
		return response, err
	}
	ch, _ := challengeOf(response)
	body, ran := mayHaveRun(request, response, ch)
	if ch.problem == useNonce || skiplogin.Applies(request.Context(), body) {
		return response, nil
	}
	changed, err := renew()
	if ran || err == nil && !changed { // If the renewal failed, the next request reports that.
		return response, nil
	}
	if discard(response); err != nil {
		return nil, err
	}
	again := request.WithContext(request.Context())
	if request.GetBody != nil {
		again.Body, _ = request.GetBody() // Creating a reader of bytes in memory cannot fail.
	}
	response, _, err = t.send(again)
	return response, err
}

func (t keyTransport) send(original *http.Request) (*http.Response, func() (bool, error), error) {
	request, renew, err := t.keys.Add(original)
	if err != nil {
		return nil, nil, fault.NotRun(err)
	}
	response, err := t.base.RoundTrip(request)
	return response, renew, err
}

// A Watcher wraps the transport that sends requests to the server, once they have all their headers.
type Watcher func(http.RoundTripper) http.RoundTripper
