package proxy_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"testing"

	"mcpq/internal/relay"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
	"mcpq/proxy"
	"mcpq/test/puppet"
	"mcpq/test/rig"
)

// whoAmI is a modern server that answers every request with its caller.
func whoAmI(_ context.Context, x relay.Exchange) (*mcpconn.Message, error) {
	if x.Request.Method == "initialize" {
		return nil, &mcpconn.Error{Code: -32601}
	}
	who := x.Origin.Who()
	return relay.Respond(x.Request, rawjson.Value(puppet.ModernGreeting).WithText("caller", fmt.Sprintf("{%s %s %s}", who.Name, who.Scopes, who.Claims)), nil)
}

func serve(t *testing.T, opts proxy.HTTPOptions) mcpconn.Endpoint {
	t.Helper()
	listener := rig.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	server := proxy.NewServer(proxy.Options{Target: relay.Target("who", relay.Func(whoAmI))}, opts)
	served := make(chan error)
	go func() { served <- server.Serve(t.Context(), listener) }()
	t.Cleanup(func() {
		puppet.Match(t, fmt.Sprint(<-served), "canceled")
		server.Close()
	})
	return mcpconn.Endpoint{URL: &url.URL{Scheme: "http", Host: listener.Addr().String(), Path: proxy.Path}}
}

// ask returns what a client of each era is told, or its error.
func ask(t *testing.T, endpoint mcpconn.Endpoint, params string) (told string) {
	t.Helper()
	for _, era := range []mcpconn.Protocol{mcpconn.ProtocolModern, mcpconn.ProtocolLegacy} {
		conn, err := mcpconn.Connect(t.Context(), endpoint, mcpconn.Options{Protocol: era})
		if err != nil {
			return err.Error()
		}
		result, err := conn.Call(t.Context(), "who", mcpconn.Value(params), mcpconn.Handler{})
		if conn.Close(); err != nil {
			return err.Error()
		}
		told += result.Get("caller").Text()
	}
	return told
}

func TestZeroOptionsServeBothEras(t *testing.T) {
	puppet.Match(t, ask(t, serve(t, proxy.HTTPOptions{}), "{}"), `^(\{ \[\] \}){2}$`)
}

func TestTheCallerReachesALocalServerInBothEras(t *testing.T) {
	endpoint := serve(t, proxy.HTTPOptions{Identify: func(http.ResponseWriter, *http.Request) (proxy.Caller, bool) {
		return proxy.Caller{Name: "ann", Scopes: []string{"read"}, Claims: rawjson.Value(`"staff"`)}, true
	}})
	puppet.Match(t, ask(t, endpoint, "{}"), `^(\{ann \[read\] "staff"\}){2}$`)
}

func TestIdentifyNamesOrRefusesTheCaller(t *testing.T) {
	endpoint := serve(t, proxy.HTTPOptions{Identify: func(w http.ResponseWriter, r *http.Request) (proxy.Caller, bool) {
		isKnown := r.Header.Get("Authorization") == "Bearer second"
		if !isKnown {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return proxy.Caller{Name: "token 2"}, isKnown
	}})
	puppet.Match(t, ask(t, endpoint, "{}"), "401")
	endpoint.Header = http.Header{"Authorization": {"Bearer second"}}
	puppet.Match(t, ask(t, endpoint, "{}"), `^(\{token 2 \[\] \}){2}$`)
}

func TestRefusalsNameAFieldAndNoFlag(t *testing.T) {
	endpoint := serve(t, proxy.HTTPOptions{Limits: proxy.Limits{Body: 1000}})
	puppet.Match(t, ask(t, endpoint, fmt.Sprintf(`{"pad":"%01000d"}`, 0)), "413.*; see Body$")
	endpoint.Header = http.Header{"Origin": {"https://example.com"}}
	puppet.Match(t, ask(t, endpoint, "{}"), "403.*; see AllowOrigins")
}
