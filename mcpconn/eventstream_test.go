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

// A server that restarts before its first stream has opened answers 404, as does a server that has no stream.
func TestALostSessionIsNotMistakenForAMissingStream(t *testing.T) {
	for _, hasRestarted := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			var sessions atomic.Int32
			var hasNoStream atomic.Bool
			server := transportFunc(func(r *http.Request) (*http.Response, error) {
				w := httptest.NewRecorder()
				w.Header().Set("Content-Type", "text/event-stream")
				isLost := hasRestarted && r.Header.Get("Mcp-Session-Id") == "1"
				if r.Method != http.MethodPost {
					if isLost || !hasRestarted {
						w.WriteHeader(http.StatusNotFound)
					}
					return w.Result(), nil
				}
				m := puppet.Parse(string(rig.Must(io.ReadAll(r.Body))(t)))
				if m.Method == "initialize" {
					w.Header().Set("Mcp-Session-Id", fmt.Sprint(sessions.Add(1)))
				}
				if isLost && m.IsRequest() {
					w.WriteHeader(http.StatusNotFound)
				} else if m.IsRequest() {
					_, _ = fmt.Fprintf(w, `data: {"jsonrpc":"2.0","id":%s,"result":%s}`+"\n\n", m.ID, puppet.LegacyGreeting)
				}
				return w.Result(), nil
			})
			endpoint := mcpconn.Endpoint{URL: &url.URL{Scheme: "http", Host: "server"}, RoundTripper: server}
			options := mcpconn.Options{Protocol: mcpconn.ProtocolLegacy, Heal: true, OnNoStream: func() { hasNoStream.Store(true) }}
			defer rig.Must(mcpconn.Connect(t.Context(), endpoint, options))(t).Close()
			time.Sleep(time.Minute)
			if hasNoStream.Load() == hasRestarted || (sessions.Load() == 2) != hasRestarted {
				t.Errorf("restarted: %v; no stream: %v; sessions: %d", hasRestarted, hasNoStream.Load(), sessions.Load())
			}
		})
	}
}
