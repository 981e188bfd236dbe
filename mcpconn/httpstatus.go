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

// statusError is an HTTP response that is no success.
type statusError struct {
	status int
	header http.Header
	where  string
	// announced is the address, if it is one that the server at where has named.
	announced string
	// request is what was posted, if anything was.
	request *jsonrpc.Message
	// isHarmless is set if that calls a tool which is marked read-only or idempotent.
	isHarmless bool
	body       []byte
	// unreadable is set for a body that is cut short or damaged, and so may have been an answer.
	unreadable bool
	// answer is the JSON-RPC answer in the body, if there is one.
	answer *jsonrpc.Message
}

// checkStatus turns a response that is no success into a *statusError, and closes it.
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
		if strings.HasSuffix(e.where, "#/") { // That is a socket's URL.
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

// asksToResend reports an overload that kept the request from running, or a request that does no harm by running again.
func (e *statusError) asksToResend() bool {
	return e.isBusy() && (e.hasNotRun() || e.isHarmless && !e.isAnswered())
}

func (e *statusError) isBusy() bool {
	_, asked := retryAfter(e.header)
	return e.status == http.StatusTooManyRequests || asked && e.status == http.StatusServiceUnavailable
}

// hasNotRun is for a busy server. A gateway may answer 503 after it has passed the call on, so only mcpq's own proxy is
// believed there. An answer under the request's id may come from the tool itself, after its work. The exception is
// "invalid request" with Retry-After, with which any MCP proxy may refuse.
func (e *statusError) hasNotRun() bool {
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

// isAnswered goes by any id, because a response is to one request and servers respell ids.
func (e *statusError) isAnswered() bool { return e.answer != nil && e.answer.ID.Present() }

// rejectsSession allows for the reference server, which says 400 where the
// specification says 404.
func (e *statusError) rejectsSession() bool {
	if e.unreadable || e.answer != nil && (e.answer.Error == nil || e.answer.ErrorCode() <= jsonrpc.CodeMethodNotFound) {
		return false
	}
	return e.status == http.StatusNotFound ||
		e.status == http.StatusBadRequest && bytes.Contains(bytes.ToLower(e.body), []byte("session"))
}

// mayBeAboutTheCall reports an error that could also be a tool's own "not
// found", in which case the call has run.
func (e *statusError) mayBeAboutTheCall() bool {
	return e.isAnswered() && !bytes.Contains(e.body, []byte("No valid session ID"))
}

// isLike reports two refusals of one kind. If they differ, a tool has failed and the session has ended too.
func (e *statusError) isLike(other *statusError) bool {
	return e.status == other.status && e.answer != nil && e.answer.ErrorCode() == other.answer.ErrorCode()
}

// blamesSession is the best guess where the server cannot be asked: a request
// that it calls invalid for its session has not run.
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

// asAnswer turns a failure whose body answers request back into that answer.
// The modern era sends most errors so.
func asAnswer(request, answer *jsonrpc.Message, err error) (*jsonrpc.Message, error) {
	e, ok := errors.AsType[*statusError](err)
	if !ok || isNotRun(err) || e.answer == nil || e.Kind() == fault.Auth {
		return answer, err
	}
	// An overload that outlasts the retries stays a failure to connect.
	overloaded := e.asksToResend() || e.status == http.StatusServiceUnavailable && mcp.IsRepeatable(request.Method)
	isOurs := e.isAnswered() && !overloaded
	if !isOurs && !mcp.IsModernError(e.answer.ErrorCode()) {
		return nil, err
	}
	return e.answer.WithID(request.ID), nil
}
