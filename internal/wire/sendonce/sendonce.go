// Package sendonce keeps net/http from repeating a request that may have run.
//
// Given a way to get the body again, net/http replays a POST by itself when its
// connection breaks and it has an Idempotency-Key header, and over HTTP/2 when
// the server resets its stream with PROTOCOL_ERROR. Either can follow the work.
package sendonce

import (
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
)

// maxResends bounds the resends of a request that the server never took.
const maxResends = 3

// Transport is an http.RoundTripper that sends a body again only where the
// server is known not to have taken it.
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
	// Without TLS there is no HTTP/2, so the write was this request's own, and part of it never left.
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op == "write" && request.URL.Scheme == "http"
	}
	// net/http has no types for these. The first two are the promises of RFC 9113,
	// section 8.7, and the third is its own finding that nothing was sent.
	return slices.ContainsFunc([]string{"graceful shutdown GOAWAY", "REFUSED_STREAM", "cannot rewind body"},
		func(reason string) bool { return strings.Contains(err.Error(), reason) })
}
