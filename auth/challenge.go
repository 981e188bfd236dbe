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
	// stated is set if the response has a challenge, and not just the status.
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

// mayHaveRun reports a refusal that may be a tool's own, passed on from whatever
// the tool called: it has a result, or an error under the request's id and no
// challenge. It returns the body, and leaves it to be read again.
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

// provoke asks without credentials, for the sake of the challenge. A server
// that challenges only later gives none, and discovery does without.
func (c *Client) provoke(ctx context.Context) challenge {
	ch, _ := c.probe(ctx, nil)
	return ch
}

// probe sends a request that does nothing, with a login or with none, and reports whether that is challenged.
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
