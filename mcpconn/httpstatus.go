package mcpconn

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/weburl"
)

// statusError is an HTTP response with a status other than 2xx.
type statusError struct {
	status int
	header http.Header
	where  string
	// announced is set if the failed request went to the URL from an HTTP+SSE endpoint event. It is that URL.
	announced string
	// request is what was posted, if anything was.
	request *jsonrpc.Message
	// isHarmless is set if the server is busy and request calls a tool that is marked read-only or idempotent.
	isHarmless bool
	body       []byte
	// unreadable is set for a body that is cut short or damaged, and so may have been an answer.
	unreadable bool
	// answer is the JSON-RPC answer in the body, if there is one.
	answer *jsonrpc.Message
}

// checkStatus returns nil for a 2xx response. It closes any other response, and returns it as a *statusError.
func (c *httpClient) checkStatus(response *http.Response, request *jsonrpc.Message) error {
	if response.StatusCode/100 == 2 {
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(c.MaxMessage)))
	answer, damaged := mcp.AnswerIn(body)
	e := &statusError{
		status: response.StatusCode, header: response.Header, where: c.source(response), request: request,
		body: body, unreadable: err != nil || len(body) == c.MaxMessage || damaged, answer: answer,
	}
	e.isHarmless = e.isBusy() && request != nil && request.Method == mcp.CallTool && mcp.IsIdempotent(c.knownTool(request.Params.Get("name").Text()))
	if e.status >= http.StatusBadGateway && e.status <= http.StatusGatewayTimeout {
		return unreachableError{e}
	}
	return e
}

func (e *statusError) Error() string {
	detail := weburl.Summary(e.body)
	if e.answer != nil && e.answer.Error != nil {
		detail = weburl.Summary([]byte(jsonrpc.DecodeError(e.answer.Error).Message))
	}
	if e.request != nil && !e.request.IsRequest() && e.request.Method != "" {
		detail = " to " + e.request.Method + detail
	}
	message := fmt.Sprintf("%s answered %d %s%s", e.where, e.status, http.StatusText(e.status), detail)
	if e.announced != "" {
		return fmt.Sprintf("%s asks for messages at %s, which answered %d %s%s; behind a proxy, a server must announce the path as clients see it",
			e.where, e.announced, e.status, http.StatusText(e.status), detail)
	}
	switch e.status {
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		if strings.HasSuffix(e.where, "#/") { // This is the URL of a Unix socket.
			return message + "; check the URL (many end in #/mcp)"
		}
		return message + "; check the URL (many end in /mcp)"
	case http.StatusUnauthorized, http.StatusForbidden:
		return message + "; check the credentials"
	default:
		return message
	}
}

func (e *statusError) Kind() fault.Kind {
	if e.status == http.StatusUnauthorized || e.status == http.StatusForbidden {
		return fault.Auth
	}
	return fault.Connection
}

// asksToResend reports whether the server is busy and the request can be retried, because it has not run or is safe to repeat.
func (e *statusError) asksToResend() bool {
	return e.isBusy() && (e.isSafeToResend() || e.isHarmless && !e.isAnswered())
}

func (e *statusError) isBusy() bool {
	_, asked := retryAfter(e.header)
	return e.status == http.StatusTooManyRequests || asked && e.status == http.StatusServiceUnavailable
}

// isSafeToResend reports whether a request that a busy server refused is known not to have run, or is safe to repeat.
//
// A gateway may answer 503 after it has forwarded the call, so a 503 counts only with the header that
// mcpq's own proxy sets. A JSON-RPC answer with an id may come from the tool itself, after it did its work.
// The exception is "invalid request" with Retry-After, which any MCP proxy may use to refuse a request.
func (e *statusError) isSafeToResend() bool {
	_, asked := retryAfter(e.header)
	switch {
	case e.request == nil, mcp.IsRepeatable(e.request.Method):
		return true
	case e.status == http.StatusServiceUnavailable && e.request.IsRequest():
		return e.header.Get(mcp.HeaderNotRun) != ""
	case e.isAnswered():
		return asked && e.answer.ErrorCode() == jsonrpc.CodeInvalidRequest
	default:
		return !e.unreadable
	}
}

// isAnswered reports whether the body is a JSON-RPC answer with an id. Any id will do, because an HTTP
// response belongs to a single request and some servers alter ids.
func (e *statusError) isAnswered() bool { return e.answer != nil && e.answer.ID.Present() }

// rejectsSession reports whether the response looks like a rejection of the session id. The
// specification says 404, but the reference server sends 400.
func (e *statusError) rejectsSession() bool {
	if e.unreadable || e.answer != nil && (e.answer.Error == nil || e.answer.ErrorCode() <= jsonrpc.CodeMethodNotFound) {
		return false
	}
	return e.status == http.StatusNotFound ||
		e.status == http.StatusBadRequest && bytes.Contains(bytes.ToLower(e.body), []byte("session"))
}

// mayBeAboutTheCall reports whether the error could also be a tool's own "not found", in which case the call has run.
func (e *statusError) mayBeAboutTheCall() bool {
	return e.isAnswered() && !bytes.Contains(e.body, []byte("No valid session ID"))
}

// isLike reports whether two refusals have the same HTTP status and JSON-RPC code. If a call's refusal
// differs from that of a later ping, the tool failed and the session ended separately.
func (e *statusError) isLike(other *statusError) bool {
	return e.status == other.status && e.answer != nil && e.answer.ErrorCode() == other.answer.ErrorCode()
}

// blamesSession reports whether the error is "invalid request" and mentions the session, in which case
// the request is assumed not to have run. It is the best guess when a ping cannot settle the matter.
func (e *statusError) blamesSession() bool {
	return e.answer.ErrorCode() == jsonrpc.CodeInvalidRequest && bytes.Contains(bytes.ToLower(e.answer.Error), []byte("session"))
}

// suggestsOldTransport applies the specification's rule for trying HTTP+SSE.
func (e *statusError) suggestsOldTransport() bool {
	if e.answer != nil && mcp.IsModernError(e.answer.ErrorCode()) {
		return false
	}
	return e.status == http.StatusBadRequest || e.status == http.StatusNotFound || e.status == http.StatusMethodNotAllowed
}

// asAnswer converts an HTTP error whose body is the JSON-RPC answer to request into that answer. Modern servers send most errors this way.
func asAnswer(request, answer *jsonrpc.Message, err error) (*jsonrpc.Message, error) {
	e, ok := errors.AsType[*statusError](err)
	if !ok || isNotRun(err) || e.answer == nil || e.Kind() == fault.Auth {
		return answer, err
	}
	// If the server is still overloaded after the retries, report a connection failure and not an answer.
	overloaded := e.asksToResend() || e.status == http.StatusServiceUnavailable && mcp.IsRepeatable(request.Method)
	isOurs := e.isAnswered() && !overloaded
	if !isOurs && !mcp.IsModernError(e.answer.ErrorCode()) {
		return nil, err
	}
	return e.answer.WithID(request.ID), nil
}
