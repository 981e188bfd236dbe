package auth

import (
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/setting"
	"mcpq/internal/wire/secret"
	"mcpq/internal/wire/skiplogin"
	"mcpq/internal/wire/weburl"
)

// maxChallenges bounds how often one request is sent again with other credentials.
const maxChallenges = 5

// RoundTrip implements http.RoundTripper.
func (c *Client) RoundTrip(request *http.Request) (*http.Response, error) {
	if !weburl.SameOrigin(request.URL, c.opts.Server) {
		return c.transport().RoundTrip(request)
	}
	ctx := request.Context()
	l, err := c.usable(ctx)
	var tried remedies
	for count := 0; err == nil; count++ {
		var response *http.Response
		if response, err = c.send(request, l); err != nil {
			break
		}
		challenge, challenged := challengeOf(response)
		if !challenged || request.Method == http.MethodDelete {
			return response, nil
		}
		body, ran := mayHaveRun(request, response, challenge)
		if response.StatusCode == http.StatusUnauthorized && challenge.problem != useNonce && skiplogin.Applies(ctx, body) {
			return response, nil
		}
		if ran {
			c.renewForNext(ctx, l)
			return response, nil
		}
		discard(response)
		switch {
		case count == maxChallenges:
			err = c.denial(challenge)
		case challenge.problem != useNonce || l == nil:
			l, err = c.answerChallenge(ctx, challenge, l, &tried, mayPrompt(request))
		}
	}
	return nil, err
}

func (c *Client) transport() http.RoundTripper {
	return WithKeys(c.opts.Transport, c.opts.Server, c.opts.Keys, c.opts.Watch)
}

// renewForNext renews the login after a refusal whose request may have run, and so cannot be resent.
// Otherwise every later request would be refused for the same token.
func (c *Client) renewForNext(ctx context.Context, refused *login) {
	if refused != nil && refused.renewable() {
		_, _ = c.renew(ctx, refused) // This request already has its response. The next one reports any failure.
	}
}

// mayPrompt reports whether a request may start an interactive login. A session's background GET stream may not, because nobody is waiting for it.
func mayPrompt(request *http.Request) bool {
	return request.Method == http.MethodPost || request.Header.Get("Mcp-Protocol-Version") == ""
}

func discard(response *http.Response) {
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, maxDocument)) // The body is read only so that the connection can be reused.
	response.Body.Close()
}

func (c *Client) send(original *http.Request, l *login) (*http.Response, error) {
	ctx := original.Context()
	if !c.reach.known() {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: c.notePeer})
	}
	request := original.WithContext(ctx)
	if original.GetBody != nil {
		request.Body, _ = original.GetBody() // Creating a reader of bytes in memory cannot fail.
	}
	if l != nil {
		request.Header = original.Header.Clone()
		if err := c.present(request, l); err != nil {
			return nil, err
		}
	}
	response, err := c.transport().RoundTrip(request)
	if err == nil {
		c.nonces.note(request.URL, response.Header)
	}
	return response, err
}

func (c *Client) present(request *http.Request, l *login) error {
	if err := requireSecure(request.URL, c.opts.AllowHTTP, c.names()); err != nil {
		return err
	}
	if !l.boundToKey() {
		request.Header.Set("Authorization", "Bearer "+l.AccessToken)
		return nil
	}
	request.Header.Set("Authorization", "DPoP "+l.AccessToken)
	return c.nonces.prove(request, l.DPoPKey, l.AccessToken)
}

func requireSecure(u *url.URL, allowHTTP bool, names setting.Namer) error {
	if weburl.IsSecure(u) || allowHTTP && u.Scheme == "http" {
		return nil
	}
	if u.Scheme != "http" {
		return fault.Auth.Errorf("refusing a login URL with the scheme %q", u.Scheme)
	}
	return fault.Auth.Errorf(names.In("refusing to log in over plain HTTP at %s; use https, or {AllowHTTP} on a network you trust"), secret.URL(u))
}
