package target

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/textfile"
	"mcpq/proxy"
)

// Network holds the HTTP settings that only mcp-remote's flags change.
type Network struct {
	IPv4Only, NoCookies, NoOAuth bool
	HeadersTimeout               time.Duration
}

// address returns where requests go and, if they go by a Unix socket, its path.
// That is written unix:PATH, as the proxy prints it, or unix://PATH#/ROUTE, as VS Code takes it.
func (s *Leaf) address() (u *url.URL, socket string, err error) {
	written := s.URL
	if rest, isSocket := strings.CutPrefix(written, SocketPrefix); isSocket {
		var route string
		socket, route, _ = strings.Cut(rest, "#")
		if escaped, isURL := strings.CutPrefix(socket, "//"); isURL {
			socket, _ = url.PathUnescape(escaped) // That leaves it empty.
		}
		if socket != "" {
			written = "http://localhost/" + strings.TrimPrefix(cmp.Or(route, proxy.Path), "/")
		}
	}
	if u, err = url.Parse(written); err != nil || !IsURL(written) || u.Hostname() == "" {
		return nil, "", errors.New("the server's URL is not a valid http, https or unix URL")
	}
	return u, socket, nil
}

func socketTransport(path string) *http.Transport {
	return newTransport(func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
}

// HTTPTransport is the one HTTP configuration, for the server and for its logins.
func (s *Leaf) HTTPTransport() (*http.Transport, error) {
	tlsConfig, err := s.tlsConfig()
	if err != nil {
		return nil, err
	}
	transport := newTransport(func(ctx context.Context, network, address string) (net.Conn, error) {
		if s.Network.IPv4Only {
			network = "tcp4"
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	})
	transport.Proxy, transport.TLSClientConfig, transport.ForceAttemptHTTP2 = proxyFromEnvironment(), tlsConfig, true
	transport.ResponseHeaderTimeout = s.Network.HeadersTimeout
	return transport, nil
}

// proxyFromEnvironment falls back on ALL_PROXY, as curl does.
func proxyFromEnvironment() func(*http.Request) (*url.URL, error) {
	settings, all := httpproxy.FromEnvironment(), cmp.Or(os.Getenv("ALL_PROXY"), os.Getenv("all_proxy"))
	settings.HTTPProxy, settings.HTTPSProxy = cmp.Or(settings.HTTPProxy, all), cmp.Or(settings.HTTPSProxy, all)
	proxyFor := settings.ProxyFunc()
	return func(request *http.Request) (*url.URL, error) { return proxyFor(request.URL) }
}

// extraCAsVariable names a file of CA certificates for Node, and so for the bridges that mcpq replaces.
const extraCAsVariable = "NODE_EXTRA_CA_CERTS"

func newTransport(dial func(ctx context.Context, network, address string) (net.Conn, error)) *http.Transport {
	// Node closes an idle connection after five seconds. A call that is sent just
	// then is lost, and may not be repeated, so we give connections up sooner.
	return &http.Transport{DialContext: dial, MaxIdleConnsPerHost: 256, IdleConnTimeout: 4 * time.Second, TLSHandshakeTimeout: time.Minute}
}

func (s *Leaf) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	trust := func(certificates []byte) bool {
		if config.RootCAs == nil {
			system, _ := x509.SystemCertPool() // A bare container has none.
			config.RootCAs = cmp.Or(system, x509.NewCertPool())
		}
		return config.RootCAs.AppendCertsFromPEM(certificates)
	}
	if path := os.Getenv(extraCAsVariable); path != "" && s.mayUseTLS() {
		certificates, _ := textfile.Read(path) // Node goes on without such a file too. A server that needed it fails, with advice.
		trust(certificates)
	}
	if s.CACert != "" {
		certificates, err := textfile.Read(s.CACert)
		if err != nil {
			return nil, fault.Usage.Errorf("--cacert: %w", err)
		}
		if !trust(certificates) {
			return nil, fault.Usage.Errorf("--cacert: %s holds no PEM certificate", s.CACert)
		}
	}
	if s.Cert != "" || s.CertKey != "" {
		pair, err := tls.LoadX509KeyPair(s.Cert, cmp.Or(s.CertKey, s.Cert))
		if err != nil {
			return nil, fault.Usage.Errorf("--cert and --key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// mayUseTLS spares a call to a plain local server the loading of every root certificate, which takes longer than the call.
func (s *Leaf) mayUseTLS() bool {
	isPlain := strings.HasPrefix(s.URL, "http://") || strings.HasPrefix(s.URL, SocketPrefix)
	return !isPlain || s.Login.Issuer != "" || s.Login.TokenEndpoint != ""
}
