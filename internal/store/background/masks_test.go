package background_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"mcpq/internal/store/background"
	"mcpq/internal/wire/secret"
	"mcpq/test/rig"
)

func TestAKeyRenewedDuringARequestIsMaskedInItsResponse(t *testing.T) {
	const key = "renewed-0123456789"
	for name, begin := range map[string]func(http.ResponseWriter){
		"a status": func(w http.ResponseWriter) { w.WriteHeader(http.StatusOK) },
		"a body":   func(w http.ResponseWriter) { _, _ = io.WriteString(w, key) },
		"a flush":  func(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() },
	} {
		t.Run(name, func(t *testing.T) {
			var sessions, clients secret.Set
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w = background.SendRedactions(w, r, &sessions)
				sessions.AddTokens(key)
				begin(w)
			}))
			defer server.Close()
			client := http.Client{Transport: &background.RedactionTransport{Base: server.Client().Transport, Known: &clients}}
			response := rig.Must(client.Get(server.URL))(t) //nolint:bodyclose // It is closed on the next line.
			defer response.Body.Close()
			if got := clients.Redact(key); got != secret.Mask {
				t.Errorf("the client shows %q", got)
			}
		})
	}
}
