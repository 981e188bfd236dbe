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

// address returns the URL for requests and, for a Unix socket, the socket's path. A socket is written either as unix:PATH, which the proxy
// prints, or as unix://PATH#/ROUTE, which VS Code uses.
func (s *Leaf) address() (u *url.URL, socket string, err error) {
	written := s.URL
	if rest, isSocket := strings.CutPrefix(written, SocketPrefix); isSocket {
		var route string
		socket, route, _ = strings.Cut(rest, "#")
		if escaped, isURL := strings.CutPrefix(socket, "//"); isURL {
			socket, _ = url.PathUnescape(escaped) // On error the path is empty, which is rejected below.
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

// HTTPTransport returns the transport for both the server's requests and its logins.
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

// proxyFromEnvironment is like http.ProxyFromEnvironment, but falls back to ALL_PROXY, as curl does.
func proxyFromEnvironment() func(*http.Request) (*url.URL, error) {
	settings, all := httpproxy.FromEnvironment(), cmp.Or(os.Getenv("ALL_PROXY"), os.Getenv("all_proxy"))
	settings.HTTPProxy, settings.HTTPSProxy = cmp.Or(settings.HTTPProxy, all), cmp.Or(settings.HTTPSProxy, all)
	proxyFor := settings.ProxyFunc()
	return func(request *http.Request) (*url.URL, error) { return proxyFor(request.URL) }
}

// extraCAsVariable names a file of extra CA certificates for Node. mcpq reads it too, because it replaces bridges that run on Node.
const extraCAsVariable = "NODE_EXTRA_CA_CERTS"

func newTransport(dial func(ctx context.Context, network, address string) (net.Conn, error)) *http.Transport {
	// Node servers close an idle connection after five seconds. A call sent at that moment is lost and cannot safely be
	// retried, so mcpq closes idle connections first.
	return &http.Transport{DialContext: dial, MaxIdleConnsPerHost: 256, IdleConnTimeout: 4 * time.Second, TLSHandshakeTimeout: time.Minute}
}

func (s *Leaf) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	trust := func(certificates []byte) bool {
		if config.RootCAs == nil {
			system, _ := x509.SystemCertPool() // A minimal container may have no system pool.
			config.RootCAs = cmp.Or(system, x509.NewCertPool())
		}
		return config.RootCAs.AppendCertsFromPEM(certificates)
	}
	if path := os.Getenv(extraCAsVariable); path != "" && s.mayUseTLS() {
		certificates, _ := textfile.Read(path) // Node ignores a missing file too. A server that needs it fails with a hint.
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

// mayUseTLS reports whether the server or its login may need TLS. If not, mcpq skips loading the root certificates, which
// takes longer than a call to a local server.
func (s *Leaf) mayUseTLS() bool {
	isPlain := strings.HasPrefix(s.URL, "http://") || strings.HasPrefix(s.URL, SocketPrefix)
	return !isPlain || s.Login.Issuer != "" || s.Login.TokenEndpoint != ""
}
