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

// This file tells the clients of a session which credentials to mask. A client that only joins
// has not read them, and yet its traces, recordings and errors have what the server says.

// A request has the mark of what its client was last told. If there is more by now, the response has the new mark and all the credentials.
const (
	markHeader  = "Mcpq-Masks-Mark"
	masksHeader = "Mcpq-Masks"
)

// TellMasks is the session's side. It must be called before the response is begun.
func TellMasks(w http.ResponseWriter, r *http.Request, known *secret.Set) {
	version := known.Version()
	if version == 0 {
		return
	}
	if mark := strconv.Itoa(os.Getpid()) + "." + strconv.Itoa(version); r.Header.Get(markHeader) != mark {
		w.Header().Set(markHeader, mark)
		w.Header().Set(masksHeader, base64.StdEncoding.EncodeToString(rawjson.Of(known.Values())))
	}
}

// LearningMasks is the client's side: a transport that adds what it is told to Known. It is safe for concurrent use.
type LearningMasks struct {
	Base  http.RoundTripper
	Known *secret.Set
	mark  atomic.Value
}

// RoundTrip implements http.RoundTripper.
func (t *LearningMasks) RoundTrip(request *http.Request) (*http.Response, error) {
	if mark, isTold := t.mark.Load().(string); isTold {
		request = request.Clone(request.Context())
		request.Header.Set(markHeader, mark)
	}
	response, err := t.Base.RoundTrip(request)
	if err == nil && response.Header.Get(markHeader) != "" {
		list, _ := base64.StdEncoding.DecodeString(response.Header.Get(masksHeader)) // The session is of this version, and has encoded it.
		t.Known.AddTokens(rawjson.Value(list).Strings()...)
		t.mark.Store(response.Header.Get(markHeader))
	}
	return response, err
}
