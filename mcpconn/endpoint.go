package mcpconn

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"mcpq/internal/base/backlog"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/secret"
	"mcpq/internal/wire/sendonce"
	"mcpq/internal/wire/weburl"
)

const (
	maxRedirects = 5

	// These limit the number of retries, and their total time, when a server says that it is busy.
	maxBusyRetries = 5
	maxBusyWait    = 30 * time.Second
)

// Endpoint is a server at a URL.
type Endpoint struct {
	// Name, if set, is shown in messages instead of the URL.
	Name      string
	URL       *url.URL
	Transport Transport
	// Header is sent to the URL's origin, and to no other.
	Header http.Header
	// RoundTripper makes the requests. Nil means http.DefaultTransport. An *http.Transport is wrapped so
	// that it never replays a request automatically. Any other implementation must guarantee that itself.
	RoundTripper http.RoundTripper
	NoCookies    bool
	// IsSession is set if the server is one of mcpq's background sessions, in which tasks outlast the connection.
	IsSession bool
	// Prepare, if set, is called before each connection, and returns the endpoint to use. It is the place to fill in a URL that is secret.
	Prepare func(context.Context, Endpoint) (Endpoint, error)
}

func (e Endpoint) String() string { return cmp.Or(e.Name, secret.URL(cmp.Or(e.URL, new(url.URL)))) }

func (e Endpoint) dial(ctx context.Context, hooks transportHooks) (_ transport, err error) {
	if e.Prepare != nil {
		if e, err = e.Prepare(ctx, e); err != nil {
			return nil, err
		}
	}
	if e.URL == nil {
		return nil, fault.Usage.Errorf("the endpoint has no URL")
	}
	client := &httpClient{Endpoint: e, transportHooks: hooks}
	client.client = http.Client{Transport: cmp.Or(e.RoundTripper, http.DefaultTransport), CheckRedirect: client.checkRedirect}
	if base, replays := client.client.Transport.(*http.Transport); replays {
		client.client.Transport = sendonce.Transport{Base: base}
	}
	if !e.NoCookies {
		jar, _ := cookiejar.New(nil) // It fails only on bad options.
		client.client.Jar = originJar{jar, e.URL}
	}
	switch e.Transport {
	case TransportSSE:
		return dialOldSSE(ctx, client)
	case TransportHTTP:
		return newStreamableTransport(client), nil
	default:
		return newDetectingTransport(client), nil
	}
}

// httpClient makes the requests of both HTTP transports.
type httpClient struct {
	Endpoint
	transportHooks
	client http.Client
}

// httpRequest is a request that can be sent more than once.
type httpRequest struct {
	method string
	url    *url.URL
	header http.Header
	// message is the body, if there is one.
	message *jsonrpc.Message
}

// do sends a request and returns a successful response or an error. It retries only if the request is known not to have run, or is safe to repeat.
func (c *httpClient) do(ctx context.Context, r httpRequest) (*http.Response, error) {
	start := time.Now()
	for attempt := 0; ; attempt++ {
		response, err := c.once(ctx, r)
		if err != nil {
			err = c.explain(ctx, err)
		} else if err = c.checkStatus(response, r.message); err == nil {
			return response, nil
		}
		pause, again := c.retryPause(err, attempt, time.Since(start))
		if !again {
			return nil, err
		}
		if !isDialError(err) {
			c.verbosef("%v; trying again in %v", err, pause)
		}
		if err := wait.For(ctx, pause); err != nil {
			return nil, notRunError{err}
		}
	}
}

func (c *httpClient) once(ctx context.Context, r httpRequest) (*http.Response, error) {
	request := (&http.Request{Method: r.method, URL: r.url, Header: r.header.Clone()}).WithContext(ctx)
	maps.Copy(request.Header, c.Header)
	request.Host = c.Header.Get("Host")
	if r.message != nil {
		request.ContentLength = int64(len(r.message.Raw))
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(r.message.Raw)), nil }
		request.Body, _ = request.GetBody() // Creating a reader of bytes in memory cannot fail.
	}
	response, err := c.client.Do(request)
	if err == nil && c.Bridge.Backlog != nil && r.message != nil {
		response.Body = &meteredBody{response.Body, ctx, c.Bridge.Backlog.NewArrival()}
	}
	return response, err
}

// A meteredBody is a response body whose reads block while the backlog is full. The reader of an event stream calls Done after each event.
type meteredBody struct {
	io.ReadCloser
	life context.Context
	*backlog.Arrival
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.Add(b.life, n)
	return n, err
}

func (b *meteredBody) Close() error {
	b.Done()
	return b.ReadCloser.Close()
}

func (c *httpClient) retryPause(err error, attempt int, spent time.Duration) (time.Duration, bool) {
	status, refused := errors.AsType[*statusError](err)
	if !refused {
		return wait.Backoff(min(attempt, 3)), isDialError(err) && spent < c.retryTime()
	}
	pause, _ := retryAfter(status.header) // Without Retry-After, only the backoff applies.
	pause = max(pause, wait.Backoff(attempt))
	return pause, status.asksToResend() && attempt < maxBusyRetries && spent+pause <= maxBusyWait
}

func isDialError(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}

func retryAfter(header http.Header) (time.Duration, bool) {
	value := header.Get("Retry-After")
	if value == "" {
		return 0, false
	}
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	date, err := http.ParseTime(value)
	return time.Until(date), err == nil
}

// unreachableError is a failure of the network, or of a gateway in front of the server.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

func isTemporary(err error) bool {
	_, ok := errors.AsType[unreachableError](err)
	return ok
}

func (c *httpClient) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err = weburl.Cause(err)
	if _, explained := errors.AsType[fault.Classified](err); explained {
		return err
	}
	switch {
	case isDialError(err):
		return unreachableError{fmt.Errorf("cannot connect to %s: %w", c, err)}
	case strings.Contains(err.Error(), "x509:"):
		return fault.Connection.Errorf(c.named("cannot trust %s: %w; name its CA with {RoundTripper}"), c, err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fault.Connection.Errorf("%s does not speak TLS; try http://", c)
	default:
		return unreachableError{fmt.Errorf("lost the connection to %s: %w", c, err)}
	}
}

func (c *httpClient) checkRedirect(next *http.Request, via []*http.Request) error {
	// A server behind a TLS-terminating proxy does not know that clients use https, and redirects to http.
	if next.URL.Scheme == "http" && c.URL.Scheme == "https" && (next.URL.Host == c.URL.Host || next.URL.Host == c.URL.Hostname()) {
		next.URL.Scheme, next.URL.Host = c.URL.Scheme, c.URL.Host
		maps.Copy(next.Header, c.Header) // net/http may have removed them, treating the redirect as cross-origin.
	}
	switch {
	case len(via) > maxRedirects:
		return fault.Connection.Errorf("%s redirects more than %d times", c, maxRedirects)
	case next.Method != via[0].Method, c.URL.Scheme == "https" && next.URL.Scheme != "https":
		return fault.Connection.Errorf("%s redirects to %s; if that is the server, use that URL", c, secret.URL(next.URL))
	case !weburl.SameOrigin(next.URL, c.URL):
		// net/http would keep all but the well-known credential headers.
		for name := range c.Header {
			next.Header.Del(name)
		}
		next.Header.Del("Authorization")
	}
	next.Header.Del("Referer")
	return nil
}

// source names the URL that gave a response, mentioning any redirect. The result is worded as the subject of an error message.
func (c *httpClient) source(response *http.Response) string {
	if response.Request == nil || response.Request.Response == nil {
		return c.String()
	}
	return fmt.Sprintf("%s redirects to %s, which", c, secret.URL(response.Request.URL))
}

// originJar stores the cookies that load balancers use for sticky sessions, and sends them only to the
// server's origin. A plain cookie jar ignores ports, and would also send them to other ports of the same host.
type originJar struct {
	http.CookieJar
	origin *url.URL
}

func (j originJar) Cookies(u *url.URL) []*http.Cookie {
	if !weburl.SameOrigin(u, j.origin) {
		return nil
	}
	return j.CookieJar.Cookies(u)
}

func mediaType(response *http.Response) string {
	value, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	return cmp.Or(strings.ToLower(strings.TrimSpace(value)), "no content type")
}

// isCompressed reports whether the body has a compression that net/http has not decoded. Mistaken
// Content-Encoding values, such as "none" and "utf-8", are ignored.
func isCompressed(response *http.Response) bool {
	codings := strings.FieldsFunc(strings.ToLower(response.Header.Get("Content-Encoding")), func(r rune) bool { return r == ',' || r == ' ' })
	return slices.ContainsFunc(codings, func(coding string) bool {
		return slices.Contains([]string{"br", "zstd", "deflate", "gzip", "x-gzip", "compress", "dcb", "dcz"}, coding)
	})
}

func (c *httpClient) cannotDecompress(response *http.Response) error {
	advice := "the server, or a proxy in front of it, must respect the Accept-Encoding header"
	if c.Header.Get("Accept-Encoding") != "" {
		advice = "leave out your own Accept-Encoding header"
	}
	return fault.Protocol.Errorf("%s answered with Content-Encoding %q, which mcpq did not ask for; %s", c, response.Header.Get("Content-Encoding"), advice)
}
