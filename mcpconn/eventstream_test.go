package mcpconn_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"mcpq/mcpconn"
	"mcpq/test/puppet"
	"mcpq/test/rig"
)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAnEmptyStreamIsAskedForLessAndLess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var streams atomic.Int32
		server := transportFunc(func(r *http.Request) (*http.Response, error) {
			w := httptest.NewRecorder()
			if w.Header().Set("Content-Type", "text/event-stream"); r.Method == http.MethodGet {
				streams.Add(1)
			} else if m := puppet.Parse(string(rig.Must(io.ReadAll(r.Body))(t))); m.IsRequest() {
				_, _ = fmt.Fprintf(w, `data: {"jsonrpc":"2.0","id":%s,"result":%s}`+"\n\n", m.ID, puppet.LegacyGreeting)
			}
			return w.Result(), nil
		})
		endpoint := mcpconn.Endpoint{URL: &url.URL{Scheme: "http", Host: "server"}, RoundTripper: server}
		conn := rig.Must(mcpconn.Connect(t.Context(), endpoint, mcpconn.Options{Protocol: mcpconn.ProtocolLegacy}))(t)
		defer conn.Close()
		time.Sleep(time.Hour)
		idle := streams.Load()
		if err := conn.Ping(t.Context()); err != nil || idle > 30 {
			t.Errorf("%d streams in an hour, and then %v", idle, err)
		}
		if time.Sleep(3 * time.Second); streams.Load() == idle {
			t.Error("a request did not bring the stream back")
		}
	})
}
