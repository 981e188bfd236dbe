package background

import (
	"encoding/base64"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"

	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
)

// This file tells a session's clients which credentials to redact. A client that joins a running session has not read the
// credentials itself, but the server may echo them into the client's traces, recordings and errors.

// A request's markHeader identifies the version of the credential list that the client last received. If the list has changed,
// the response carries the new mark, and the whole list in masksHeader.
const (
	markHeader  = "Mcpq-Masks-Mark"
	masksHeader = "Mcpq-Masks"
)

// SendRedactions adds the session's credentials to a response, if the client's list is out of date. Call it before writing the response.
func SendRedactions(w http.ResponseWriter, r *http.Request, known *secret.Set) {
	version := known.Version()
	if version == 0 {
		return
	}
	if mark := strconv.Itoa(os.Getpid()) + "." + strconv.Itoa(version); r.Header.Get(markHeader) != mark {
		w.Header().Set(markHeader, mark)
		w.Header().Set(masksHeader, base64.StdEncoding.EncodeToString(rawjson.Of(known.Values())))
	}
}

// RedactionTransport is the client's transport, which adds the credentials sent by SendRedactions to Known. It is safe for concurrent use.
type RedactionTransport struct {
	Base  http.RoundTripper
	Known *secret.Set
	mark  atomic.Value
}

// RoundTrip implements http.RoundTripper.
func (t *RedactionTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if mark, isTold := t.mark.Load().(string); isTold {
		request = request.Clone(request.Context())
		request.Header.Set(markHeader, mark)
	}
	response, err := t.Base.RoundTrip(request)
	if err == nil && response.Header.Get(markHeader) != "" {
		list, _ := base64.StdEncoding.DecodeString(response.Header.Get(masksHeader)) // The same version of mcpq encoded it.
		t.Known.AddTokens(rawjson.Value(list).Strings()...)
		t.mark.Store(response.Header.Get(markHeader))
	}
	return response, err
}
