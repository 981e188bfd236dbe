package auth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/setting"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
	"mcpq/internal/wire/weburl"
)

const (
	requestTimeout = 30 * time.Second
	maxDocument    = 1 << 20
	maxRedirects   = 5
)

// A fetcher requests URLs that come from a server, and so are not to be trusted.
type fetcher struct {
	allowHTTP bool
	names     setting.Namer
	from      zone
	// named lists the hosts that the user configured. They may be in any zone.
	named            []string
	open, publicOnly *http.Transport
	// header and keys are sent only to the origin of server, where a gateway may require them on every request.
	server *url.URL
	header http.Header
	keys   Keys
}

func (c *Client) newFetcher(ctx context.Context, s Settings) *fetcher {
	from := zone(c.reach.zone.Load())
	if from == zoneUnknown {
		from = slices.Max(zonesOf(ctx, c.opts.Server.Hostname()))
	}
	f := newFetcher(c.opts.Transport, c.opts.AllowHTTP, c.names(), from, s.Issuer, s.TokenEndpoint, s.IDPIssuer, s.IDPTokenEndpoint)
	f.server, f.header, f.keys = c.opts.Server, c.opts.Header, c.opts.Keys
	return f
}

func newFetcher(transport *http.Transport, allowHTTP bool, names setting.Namer, from zone, namedURLs ...string) *fetcher {
	f := &fetcher{allowHTTP: allowHTTP, names: names, from: from, open: transport, publicOnly: transport.Clone()}
	for _, named := range namedURLs {
		if u, err := url.Parse(named); err == nil && u.Host != "" {
			f.named = append(f.named, u.Host)
		}
	}
	// Check the address again when dialling, because the name may resolve differently by then (DNS rebinding).
	f.publicOnly.DialContext = (&net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if addr, err := netip.ParseAddrPort(address); err != nil || !from.mayReach(zoneOf(addr.Addr())) {
			return f.privateAddress(address)
		}
		return nil
	}}).DialContext
	return f
}

func (f *fetcher) privateAddress(host string) error {
	return fault.Auth.Errorf(f.names.In("refusing to follow the server to the private address %s; if that is your provider, name it with {Issuer}"), host)
}

func (f *fetcher) close() { f.publicOnly.CloseIdleConnections() }

// check parses a URL that is about to be fetched or opened in a browser. It refuses an insecure URL,
// and one in a zone that the server may not send mcpq to.
func (f *fetcher) check(ctx context.Context, address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, fault.Auth.Errorf("the login metadata has an invalid URL: %w", weburl.Cause(err))
	}
	if err := requireSecure(u, f.allowHTTP, f.names); err != nil {
		return nil, err
	}
	unreachable := func(z zone) bool { return !f.from.mayReach(z) }
	if !slices.Contains(f.named, u.Host) && slices.ContainsFunc(zonesOf(ctx, u.Hostname()), unreachable) {
		return nil, f.privateAddress(u.Host)
	}
	return u, nil
}

// RoundTrip checks every request, and so every redirect too.
func (f *fetcher) RoundTrip(request *http.Request) (*http.Response, error) {
	if _, err := f.check(request.Context(), request.URL.String()); err != nil {
		return nil, err
	}
	if f.server != nil && weburl.SameOrigin(request.URL, f.server) {
		request = withDefaultHeader(request, f.header)
	}
	if slices.Contains(f.named, request.URL.Host) || isProxied(f.open, request.URL) {
		return WithKeys(f.open, f.server, f.keys, nil).RoundTrip(request)
	}
	return WithKeys(f.publicOnly, f.server, f.keys, nil).RoundTrip(request)
}

// withDefaultHeader returns a copy of the request with header added. The original is not changed, because a redirect would copy its header.
func withDefaultHeader(original *http.Request, header http.Header) *http.Request {
	request := original.WithContext(original.Context())
	request.Header, request.Host = http.Header{}, header.Get("Host")
	maps.Copy(request.Header, header)
	maps.Copy(request.Header, original.Header)
	return request
}

// A document is a provider's whole response.
type document struct {
	status int
	header http.Header
	body   []byte
	names  setting.Namer
}

func (f *fetcher) do(request *http.Request) (document, error) {
	client := http.Client{Transport: f, Timeout: requestTimeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects || request.Method == http.MethodPost && !weburl.SameOrigin(next.URL, request.URL) {
			return http.ErrUseLastResponse // The body holds credentials.
		}
		return nil
	}}
	request.Header.Set("Accept", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return document{}, unreachable(request, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDocument))
	if err != nil {
		return document{}, unreachable(request, err)
	}
	return document{response.StatusCode, response.Header, body, f.names}, nil
}

func unreachable(request *http.Request, err error) error {
	if cause := context.Cause(request.Context()); cause != nil {
		return cause
	}
	if known, ok := errors.AsType[fault.Classified](err); ok {
		return known
	}
	return fault.Connection.Errorf("cannot reach %s: %w", secret.URL(request.URL), weburl.Cause(err))
}

// getJSON fetches a JSON document and decodes it. It returns false, with no error, if there is no such document.
func (f *fetcher) getJSON(ctx context.Context, address string, into any) (found bool, err error) {
	request, err := f.newRequest(ctx, http.MethodGet, address)
	if err != nil {
		return false, err
	}
	doc, err := f.do(request)
	if err == nil && (doc.status >= http.StatusInternalServerError || doc.status == http.StatusTooManyRequests) {
		err = doc.failure(request.URL)
	}
	return err == nil && doc.status == http.StatusOK && rawjson.Value(doc.body).Decode(into) == nil, err
}

func (f *fetcher) newRequest(ctx context.Context, method, address string) (*http.Request, error) {
	u, err := f.check(ctx, address)
	return (&http.Request{Method: method, URL: u, Header: http.Header{}}).WithContext(ctx), err
}

func setBody(request *http.Request, mediaType, body string) {
	request.Header.Set("Content-Type", mediaType)
	request.ContentLength = int64(len(body))
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(body)), nil }
	request.Body, _ = request.GetBody() // Creating a reader of a string cannot fail.
}

// fields reads a JSON object, or the form that some providers send instead.
func (d document) fields() rawjson.Value {
	if object, err := rawjson.Parse(d.body); err == nil {
		return object
	}
	object := rawjson.NewObject()
	form, _ := url.ParseQuery(strings.TrimSpace(string(d.body))) // Anything else has no fields.
	for _, name := range []string{"access_token", "token_type", "refresh_token", "expires_in", "error", "error_description"} {
		if form.Has(name) {
			object = object.WithText(name, form.Get(name))
		}
	}
	return object
}

// failure returns what went wrong, or nil. Some providers report errors with status 200.
func (d document) failure(from *url.URL) error {
	fields := d.fields()
	code, status := fields.Get("error").Text(), fmt.Sprintf("%d %s", d.status, http.StatusText(d.status))
	switch {
	case d.status >= http.StatusInternalServerError, d.status == http.StatusTooManyRequests && code != "slow_down":
		return fault.Connection.Errorf("%s answered %s%s", secret.URL(from), status, weburl.Summary(d.body))
	case code != "":
		return &rejection{names: d.names, from: secret.URL(from), code: code, description: fields.Get("error_description").Text()}
	case d.status/100 != 2:
		return &rejection{from: secret.URL(from), code: status + weburl.Summary(d.body), isBare: true}
	default:
		return nil
	}
}

// A rejection is an explicit refusal by a provider, as opposed to a network failure or a server error.
type rejection struct {
	from, code, description string
	names                   setting.Namer
	// isBare is set if the response had no OAuth error code. The code field then holds the HTTP status.
	isBare bool
}

func (r *rejection) mentions(word string) bool {
	return strings.Contains(strings.ToLower(r.code+r.description), word)
}

func (r *rejection) Kind() fault.Kind { return fault.Auth }

func (r *rejection) Error() string {
	hints := map[string]string{
		"invalid_target": "; try {Resource} or {NoResource}",
		"invalid_scope":  "; try {Scopes}",
		"invalid_client": "; check {ClientID} and its secret or key",
	}
	return fmt.Sprintf("%s refused: %s%s%s", r.from, r.code, weburl.Summary([]byte(r.description)), r.names.In(hints[r.code]))
}

func isRejection(err error) bool {
	_, ok := errors.AsType[*rejection](err)
	return ok
}
