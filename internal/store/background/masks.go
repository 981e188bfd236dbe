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

// SendRedactions returns a writer that adds the session's credentials to the response, if the client's list is out of date. It
// reads them as the response begins, because handling the request may renew one.
func SendRedactions(w http.ResponseWriter, r *http.Request, known *secret.Set) http.ResponseWriter {
	return &redactionWriter{ResponseWriter: w, known: known, clientMark: r.Header.Get(markHeader)}
}

type redactionWriter struct {
	http.ResponseWriter
	known      *secret.Set
	clientMark string
	hasBegun   bool
}

func (w *redactionWriter) WriteHeader(status int) {
	w.begin()
	w.ResponseWriter.WriteHeader(status)
}

func (w *redactionWriter) Write(p []byte) (int, error) {
	w.begin()
	return w.ResponseWriter.Write(p)
}

// FlushError is for http.ResponseController, as Unwrap is.
func (w *redactionWriter) FlushError() error {
	w.begin()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *redactionWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *redactionWriter) begin() {
	if w.hasBegun {
		return
	}
	w.hasBegun = true
	version := w.known.Version()
	if mark := strconv.Itoa(os.Getpid()) + "." + strconv.Itoa(version); version != 0 && mark != w.clientMark {
		w.Header().Set(markHeader, mark)
		w.Header().Set(masksHeader, base64.StdEncoding.EncodeToString(rawjson.Of(w.known.Values())))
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
