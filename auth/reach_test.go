package auth

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
)

// TestZones only classifies. It connects to nothing.
func TestZones(t *testing.T) {
	for _, c := range []struct {
		server, target string
		allowed        bool
	}{
		{"192.0.2.1", "198.51.100.1", true}, {"192.0.2.1", "10.0.0.1", false}, {"192.0.2.1", "100.64.0.1", false},
		{"192.0.2.1", "::ffff:127.0.0.1", false}, {"192.0.2.1", "0.0.0.0", false}, {"192.0.2.1", "fd00::1", false},
		{"10.0.0.1", "10.0.0.2", true}, {"10.0.0.1", "192.0.2.1", true}, {"10.0.0.1", "127.0.0.1", false},
		{"127.0.0.1", "10.0.0.1", true}, {"127.0.0.1", "169.254.1.1", false},
	} {
		if zoneOf(netip.MustParseAddr(c.server)).mayReach(zoneOf(netip.MustParseAddr(c.target))) != c.allowed {
			t.Errorf("from %s to %s: want allowed = %v", c.server, c.target, c.allowed)
		}
	}
}

func TestAPublicServerCannotSteerToThisMachine(t *testing.T) {
	var hits atomic.Int32
	private := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits.Add(1) }))
	defer private.Close()
	named := httptest.NewServer(http.RedirectHandler(private.URL, http.StatusFound))
	defer named.Close()
	f := newFetcher(&http.Transport{}, false, nil, zonePublic, named.URL)

	_, direct := f.getJSON(t.Context(), private.URL, new(provider))
	_, redirected := f.getJSON(t.Context(), named.URL, new(provider))
	_, dialled := f.publicOnly.DialContext(t.Context(), "tcp", private.Listener.Addr().String())
	for _, err := range []error{direct, redirected, dialled} {
		if err == nil || !strings.Contains(err.Error(), "private address") || hits.Load() > 0 {
			t.Errorf("got %v after %d requests", err, hits.Load())
		}
	}
}
