// Package sendonce keeps net/http from repeating a request that may have run.
//
// If a request has GetBody, net/http resends a POST by itself in two cases: when its connection breaks and it has an Idempotency-Key header, and
// when an HTTP/2 server resets its stream with PROTOCOL_ERROR. Both can happen after the server has run the request.
package sendonce

import (
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
)

// maxResends limits the resends of a request that the server never accepted.
const maxResends = 3

// Transport is an http.RoundTripper that resends a body only if the server is known not to have processed it.
type Transport struct{ Base *http.Transport }

// RoundTrip implements http.RoundTripper.
func (t Transport) RoundTrip(original *http.Request) (*http.Response, error) {
	if original.GetBody == nil {
		return t.Base.RoundTrip(original)
	}
	body := original.Body
	for resends := 0; ; resends++ {
		request := *original
		request.Body, request.GetBody = body, nil
		response, err := t.Base.RoundTrip(&request)
		if err == nil || resends == maxResends || !wasNotTaken(original, err) {
			return response, err
		}
		if body, err = original.GetBody(); err != nil {
			return nil, err
		}
	}
}

func wasNotTaken(request *http.Request, err error) bool {
	// Without TLS there is no HTTP/2, so the failed write belonged to this request, and the server never got all of it.
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op == "write" && request.URL.Scheme == "http"
	}
	// net/http has no types for these errors. For the first two, RFC 9113, section 8.7, guarantees that the request was not processed. The third
	// means that net/http itself found that nothing was sent.
	return slices.ContainsFunc([]string{"graceful shutdown GOAWAY", "REFUSED_STREAM", "cannot rewind body"},
		func(reason string) bool { return strings.Contains(err.Error(), reason) })
}
