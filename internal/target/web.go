package target

import (
	"context"
	"maps"
	"net/http"
	"strings"
	"sync"

	"mcpq/auth"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/mcpconn"
)

// This file connects a route to an HTTP server.

// A webServer builds the endpoint and the OAuth client for a URL. If the URL contains a secret, or mcpq starts the server,
// it builds them at the first connection.
type webServer struct {
	opener    *Opener
	leaf      Leaf
	transport *http.Transport
	// listener is set if mcpq starts the server.
	listener *listener

	mu       sync.Mutex
	endpoint *mcpconn.Endpoint
	login    *auth.Client
}

func (o *Opener) openURL(r *Route) error {
	transport, err := r.HTTPTransport()
	if err != nil {
		return err
	}
	if o.ForHosts { // When a proxy cannot take more data, it must wait at the server and not in HTTP/2 buffers.
		transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 256 << 10}
	}
	w := &webServer{opener: o, leaf: r.Leaf, transport: transport}
	r.web, r.Options.WaitingForUser = w, w.waitingForUser
	if r.Command != nil {
		w.listener = &listener{opener: o, leaf: r.Leaf, turn: wait.NewLock()}
		r.onClose(w.listener.close)
	}
	if r.onClose(w.close); r.hasSecret(r.URL) || w.listener != nil {
		r.Target = mcpconn.Endpoint{Name: r.String(), Header: http.Header{}, Prepare: w.prepare}
		return nil
	}
	w.build(r.Leaf)
	r.Target, r.Auth = *w.endpoint, w.login
	return nil
}

// PrepareLogin reads any secret in the server's URL, and sets Auth.
func (r *Route) PrepareLogin(ctx context.Context) (err error) {
	if r.web != nil {
		if _, err = r.web.prepare(ctx, mcpconn.Endpoint{}); err == nil {
			r.Auth = r.web.login
		}
	}
	return err
}

// prepare fills in the URL's secrets, starts the server if mcpq runs it, and returns the endpoint. It keeps the headers
// that were added to given.
func (w *webServer) prepare(ctx context.Context, given mcpconn.Endpoint) (_ mcpconn.Endpoint, err error) {
	revealed := w.leaf
	if revealed.URL, err = w.opener.keysOf(&w.leaf).Reveal(ctx, w.leaf.URL); err != nil {
		return given, err
	}
	if err := revealed.checkURL(w.leaf.hasSecret(w.leaf.URL)); err != nil {
		return given, fault.Usage.Wrap(err)
	}
	if address, _, _ := revealed.address(); w.listener != nil { // checkURL has validated the address.
		if err := w.listener.start(ctx, address); err != nil {
			return given, err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.endpoint == nil {
		w.build(revealed)
	}
	endpoint := *w.endpoint
	endpoint.Header = endpoint.Header.Clone()
	maps.Copy(endpoint.Header, given.Header)
	return endpoint, nil
}

// build creates the endpoint and the OAuth client. The URL of l must have its secrets filled in, and must have been checked.
func (w *webServer) build(l Leaf) {
	o := w.opener
	address, socket, _ := l.address()
	endpoint := mcpconn.Endpoint{URL: address, Transport: mcpconn.Transport(l.Transport), Header: http.Header{}, NoCookies: l.Network.NoCookies}
	if socket != "" {
		endpoint.Name, w.transport = SocketPrefix+socket+"#"+address.Path, socketTransport(socket)
	}
	if l.URL != w.leaf.URL {
		endpoint.Name = l.String()
	}
	for _, header := range l.Headers {
		name, value, _ := strings.Cut(header, ": ")
		endpoint.Header.Add(name, value)
	}
	if endpoint.Header.Get("User-Agent") == "" {
		endpoint.Header.Set("User-Agent", "mcpq/"+o.Version)
	}
	usesOAuth := endpoint.Header.Get("Authorization") == "" && address.User == nil && socket == "" && !l.Network.NoOAuth
	var keys auth.Keys
	if l.Secrets != nil || l.HeaderCommand.Line != "" {
		keys = webKeys{o.keysOf(&w.leaf), address, usesOAuth}
	}
	if w.endpoint, endpoint.RoundTripper = &endpoint, auth.WithKeys(w.transport, address, keys, o.watcher()); usesOAuth {
		w.login = auth.NewClient(auth.Options{
			Settings: l.Login, Server: address, Header: endpoint.Header, Keys: keys, Transport: w.transport, Watch: o.watcher(),
			AllowHTTP: l.AllowHTTP, ForgetSecret: l.SecretFromConfig, Secrets: &o.Streams.Secrets, Say: o.Streams.Say,
			Interactive: o.Login.Interactive, NoBrowser: o.Login.NoBrowser, Timeout: o.Login.Timeout, PasteContext: o.Login.Paste,
			LoginCommand: o.Login.Command(l.Word), NameSetting: o.NameSetting,
		})
		endpoint.RoundTripper = w.login
	}
}

func (w *webServer) waitingForUser() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.opener.Vault.WaitingForUser() || w.login != nil && w.login.WaitingForUser()
}

// close waits for any token refresh to finish, and closes idle connections.
func (w *webServer) close() {
	w.mu.Lock()
	login, transport := w.login, w.transport
	w.mu.Unlock()
	if login != nil {
		login.Close()
	}
	transport.CloseIdleConnections()
}
