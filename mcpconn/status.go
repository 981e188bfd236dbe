package mcpconn

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"mcpq/internal/fault"
	"mcpq/internal/jsonrpc"
	"mcpq/internal/mcp"
	"mcpq/internal/weburl"
)

const maxErrorBody = 1 << 20

// statusError is an HTTP response that is no success.
type statusError struct {
	status int
	where  string
	body   []byte
	// answer is the JSON-RPC error in the body, if there is one.
	answer *jsonrpc.Message
}

// checkStatus turns a response that is no success into a *statusError, and closes it.
func (c *httpClient) checkStatus(response *http.Response) error {
	if response.StatusCode/100 == 2 {
		return nil
	}
	defer response.Body.Close()
	e := &statusError{status: response.StatusCode, where: c.String()}
	e.body, _ = io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status says enough
	if messages, _, err := jsonrpc.Split(e.body); err == nil && messages[0].Valid() && messages[0].Error != nil {
		e.answer = messages[0]
	}
	if e.status >= http.StatusBadGateway && e.status <= http.StatusGatewayTimeout {
		return unreachableError{e}
	}
	return e
}

func (e *statusError) Error() string {
	detail := weburl.Summary(e.body)
	if e.answer != nil {
		detail = weburl.Summary([]byte(jsonrpc.DecodeError(e.answer.Error).Message))
	}
	message := fmt.Sprintf("%s answered %d %s%s", e.where, e.status, http.StatusText(e.status), detail)
	switch e.status {
	case http.StatusNotFound, http.StatusMethodNotAllowed:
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

// rejectsSession allows for the reference server, which says 400 where the
// specification says 404.
func (e *statusError) rejectsSession() bool {
	if e.answer != nil && e.answer.ErrorCode() <= jsonrpc.CodeMethodNotFound {
		return false
	}
	return e.status == http.StatusNotFound ||
		e.status == http.StatusBadRequest && bytes.Contains(bytes.ToLower(e.body), []byte("session"))
}

// mayBeAboutTheCall reports an error that could also be a tool's own "not
// found", in which case the call has run.
func (e *statusError) mayBeAboutTheCall() bool {
	return e.answer != nil && e.answer.ID.Present() && !bytes.Contains(e.body, []byte("No valid session ID"))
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
	if _, notRun := errors.AsType[notRunError](err); !ok || notRun || e.answer == nil || e.Kind() == fault.Auth {
		return answer, err
	}
	isOurs := e.answer.ID.Present() && e.status != http.StatusTooManyRequests && e.status != http.StatusServiceUnavailable
	if !isOurs && !mcp.IsModernError(e.answer.ErrorCode()) {
		return nil, err
	}
	return e.answer.WithID(request.ID), nil
}
