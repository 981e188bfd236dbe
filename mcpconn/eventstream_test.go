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

// streamless is a server that answers 404 to a GET, and also to each request of the session that it has lost, if any.
func streamless(t *testing.T, sessions *atomic.Int32, lost string) transportFunc {
	return func(r *http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		w.Header().Set("Content-Type", "text/event-stream")
		if r.Method != http.MethodPost {
			w.WriteHeader(http.StatusNotFound)
			return w.Result(), nil
		}
		m := puppet.Parse(string(rig.Must(io.ReadAll(r.Body))(t)))
		if m.Method == "initialize" {
			w.Header().Set("Mcp-Session-Id", fmt.Sprint(sessions.Add(1)))
		}
		if m.IsRequest() && r.Header.Get("Mcp-Session-Id") == lost {
			w.WriteHeader(http.StatusNotFound)
		} else if m.IsRequest() {
			_, _ = fmt.Fprintf(w, `data: {"jsonrpc":"2.0","id":%s,"result":%s}`+"\n\n", m.ID, puppet.LegacyGreeting)
		}
		return w.Result(), nil
	}
}

// A server that restarts before its first stream has opened answers 404, as does a server that has no stream.
func TestALostSessionIsNotMistakenForAMissingStream(t *testing.T) {
	for lost, want := range map[string]int32{"none": 1, "1": 2} {
		synctest.Test(t, func(t *testing.T) {
			var sessions atomic.Int32
			reported := make(chan int32, 2)
			endpoint := mcpconn.Endpoint{URL: &url.URL{Scheme: "http", Host: "server"}, RoundTripper: streamless(t, &sessions, lost)}
			options := mcpconn.Options{Protocol: mcpconn.ProtocolLegacy, Heal: true, OnNoStream: func() { reported <- sessions.Load() }}
			defer rig.Must(mcpconn.Connect(t.Context(), endpoint, options))(t).Close()
			if got := <-reported; got != want {
				t.Errorf("with session %s lost, the stream was found missing in session %d, want %d", lost, got, want)
			}
		})
	}
}
