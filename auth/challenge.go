package auth

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
)

const useNonce = "use_dpop_nonce"

// A challenge is a server's demand for credentials, or for better ones.
type challenge struct {
	// stated is set if the response has a Bearer or DPoP challenge in WWW-Authenticate, and not just the status. dpop is set for a DPoP one.
	stated, dpop         bool
	problem, description string
	metadataURL          string
	scopes               []string
}

func (ch challenge) wantsScope() bool { return ch.problem == "insufficient_scope" }

func challengeOf(response *http.Response) (challenge, bool) {
	if response.StatusCode != http.StatusUnauthorized && response.StatusCode != http.StatusForbidden {
		return challenge{}, false
	}
	var ch challenge
	for _, one := range parseSchemes(response.Header.Values("WWW-Authenticate")) {
		if one.name != "bearer" && one.name != "dpop" {
			continue
		}
		ch.stated, ch.dpop = true, ch.dpop || one.name == "dpop"
		ch.scopes = union(ch.scopes, []string{one.params["scope"]})
		if one.params["error"] != "" {
			ch.problem, ch.description = one.params["error"], one.params["error_description"]
		}
		if one.params["resource_metadata"] != "" {
			ch.metadataURL = one.params["resource_metadata"]
		}
	}
	return ch, response.StatusCode == http.StatusUnauthorized || ch.wantsScope()
}

// mayHaveRun reports whether a 401 or 403 may have come from a service that the tool called, so that resending
// could run the tool twice. That is assumed if the body has a result, or has an error with an id while the
// response has no challenge. It also returns the body, and leaves response.Body readable from the start.
func mayHaveRun(request *http.Request, response *http.Response, ch challenge) ([]byte, bool) {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDocument))
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), response.Body), response.Body}
	answer, damaged := mcp.AnswerIn(body)
	ran := !ch.stated && (err != nil || damaged || len(body) == maxDocument)
	if answer != nil {
		ran = answer.ID.Present() && (answer.Error == nil || !ch.stated)
	}
	return body, ran && !isRepeatable(request)
}

func isRepeatable(request *http.Request) bool {
	if request.GetBody == nil {
		return true
	}
	body, err := request.GetBody()
	if err != nil {
		return false
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	return err == nil && mcp.IsRepeatable(rawjson.Value(text).Get("method").Text())
}

func (c *Client) denial(ch challenge) error {
	server := c.opts.Server
	reason := strings.Trim(fmt.Sprintf("%s: %s", ch.problem, ch.description), ": ")
	if ch.wantsScope() {
		return fault.Auth.Errorf("%s denies access (%s), although the login asked for scope %q; the account may lack it",
			secret.URL(server), reason, strings.Join(ch.scopes, " "))
	}
	if reason != "" {
		reason = " (" + reason + ")"
	}
	return fault.Auth.Errorf(c.names().In("%s refuses a fresh token%s; check {Resource} and {Scopes}"), secret.URL(server), reason)
}

// fetchChallenge sends a request without a token, to obtain the server's challenge. A server that challenges
// only later requests gives none, and discovery then proceeds without one.
func (c *Client) fetchChallenge(ctx context.Context) challenge {
	ch, _ := c.probe(ctx, nil)
	return ch
}

// probe sends a harmless request with the login l, or without a login if l is nil. It reports whether the server responds with a challenge.
func (c *Client) probe(ctx context.Context, l *login) (challenge, bool) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for _, method := range []string{http.MethodPost, http.MethodGet} {
		request := (&http.Request{Method: method, URL: c.opts.Server, Header: http.Header{}}).WithContext(ctx)
		maps.Copy(request.Header, c.opts.Header)
		request.Header.Set("Accept", "application/json, text/event-stream")
		if method == http.MethodPost {
			setBody(request, "application/json", `{"jsonrpc":"2.0","id":0,"method":"ping"}`)
		}
		response, err := c.send(request, l)
		if err != nil {
			break
		}
		response.Body.Close()
		if ch, challenged := challengeOf(response); challenged || response.StatusCode == http.StatusOK {
			return ch, challenged
		}
	}
	return challenge{}, false
}
