// Package auth implements OAuth for MCP. Client logs in to servers, and stores, renews and revokes the
// logins. Verifier checks the tokens that callers present to the proxy.
//
// The package works at the level of HTTP. MCP sessions and transports belong to package mcpconn.
package auth

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/base/setting"
	"mcpq/internal/base/wait"
	"mcpq/internal/system/home"
	"mcpq/internal/wire/secret"
)

// Secrets is a set of credentials, which its Redact method masks in a text. The zero value is empty.
type Secrets = secret.Set

// Options configure a Client. Only Server is required.
type Options struct {
	Settings
	Server *url.URL
	// Header is sent to the server with every request.
	Header http.Header
	// Keys, if set, are added to the requests for the server. After a 401, they are renewed before any login starts.
	Keys Keys
	// Transport carries every request, to the server and to its providers.
	Transport *http.Transport
	// Watch, if set, wraps the transport that sends requests to the server.
	Watch Watcher
	// AllowHTTP lets credentials travel over plain HTTP beyond loopback.
	AllowHTTP bool
	// ForgetSecret keeps ClientSecret out of the store.
	ForgetSecret bool
	// Secrets collects every credential that the Client sees, so that they can be redacted from output.
	Secrets *secret.Set

	// Interactive allows a login that needs a person. Without it, LoginCommand
	// is what the user is told to run.
	Interactive  bool
	LoginCommand string
	NoBrowser    bool
	// Timeout is how long a person has to log in.
	Timeout time.Duration
	// Say shows the user an instruction or a warning.
	Say func(string)
	// PasteContext, if set, reads a redirect URL that the user pastes from a browser on another machine. Its context ends with the login.
	PasteContext func(context.Context) (string, error)
	// NameSetting, if set, returns what the program calls a field of these options,
	// such as a flag. Errors use that name in their advice.
	NameSetting func(field string) string
}

// Client is an http.RoundTripper that adds a login's access token to the requests for one server. When
// the server challenges a request, it renews the login or logs in. It is safe for concurrent use.
type Client struct {
	opts     Options
	store    store
	stamp    func() stamp
	renewing wait.Lock
	waiting  atomic.Int32
	nonces   nonces
	reach    reach

	mu sync.Mutex
	// loaded is the stamp that the login's file had when it was last read. It is zero before the first read.
	loaded  stamp
	current *login
	// unstored is set while current is a renewed login that could not be saved.
	unstored bool
	// attempt is the latest attempt to log in. All requests that need a login share it.
	attempt *wait.Attempt[*login]
}

// NewClient returns a Client. It reads nothing until it is used.
func NewClient(opts Options) *Client {
	opts.Secrets, opts.Transport = cmp.Or(opts.Secrets, new(Secrets)), transportOr(opts.Transport)
	opts.LoginCommand = cmp.Or(opts.LoginCommand, "Client.Login")
	if opts.Say == nil {
		opts.Say = func(string) {}
	}
	opts.Secrets.Add(opts.ClientSecret)
	opts.Scopes = union(opts.Scopes)
	files := store{server: identifier(opts.Server), resource: opts.Resource, profile: opts.Profile, secrets: opts.Secrets, names: opts.NameSetting}
	if !opts.Grant.needsPerson() {
		files.machine = &machine{Settings: opts.Settings}
	}
	if files.keyring.Say = opts.Say; opts.Interactive {
		files.keyring.Timeout = opts.Timeout
	}
	return &Client{opts: opts, renewing: wait.NewLock(), store: files, stamp: files.stamper()}
}

func transportOr(given *http.Transport) *http.Transport {
	usual, _ := http.DefaultTransport.(*http.Transport) // A program may have replaced it with another kind.
	return cmp.Or(given, usual, new(http.Transport))
}

func (c *Client) names() setting.Namer { return c.opts.NameSetting }

// identifier returns the key under which a server's login is stored. It depends on the query, because
// some servers name the tenant there. The query is hashed, because it may contain an API key.
func identifier(server *url.URL) string {
	if server.RawQuery == "" {
		return canonical(server)
	}
	return canonical(server) + "?" + home.Name(server.RawQuery)
}

// canonical returns the server's URL in the form that is used as its OAuth resource identifier.
func canonical(server *url.URL) string {
	u := url.URL{Scheme: server.Scheme, Host: strings.ToLower(server.Host), Path: server.Path, RawPath: server.RawPath}
	if u.Path == "/" {
		u.Path = ""
	}
	return u.String()
}

// Close waits for any renewal in progress, because its response may hold the only refresh token that still works.
func (c *Client) Close() {
	if c.renewing.Acquire(context.Background()) == nil {
		defer c.renewing.Release()
		c.storeAtLast()
	}
}

// WaitingForUser reports whether a person is logging in.
func (c *Client) WaitingForUser() bool { return c.waiting.Load() > 0 }

// usable returns the login to present, if there is one, renewed if it is about to expire.
func (c *Client) usable(ctx context.Context) (*login, error) {
	l, err := c.cached()
	if l == nil || !l.expiring() || !l.renewable() {
		return l, err
	}
	renewed, err := c.renew(ctx, l)
	switch {
	case err == nil:
		return renewed, nil
	case !l.expired(), isRejection(err): // The server's challenge will start a new login.
		return l, nil
	default:
		return nil, err
	}
}

// cached returns the current login. It reloads the store if another process has logged in or out, so
// that a long-running bridge or session picks up the change.
func (c *Client) cached() (*login, error) {
	c.mu.Lock()
	loaded, current := c.loaded, c.current
	c.mu.Unlock()
	if loaded == c.stamp() {
		return current, nil
	}
	return c.reload()
}

// reload reads the store, to which other processes write too.
func (c *Client) reload() (*login, error) {
	stamp := c.stamp()
	l, err := c.store.loadLogin()
	if err != nil {
		return nil, err
	}
	if l != nil && !c.opts.admits(l) {
		l = nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// If the store has an older version of a login that we renewed but could not save, keep ours: only its tokens still work.
	if c.unstored = c.unstored && l != nil && l.ID == c.current.ID && !l.Obtained.After(c.current.Obtained); !c.unstored {
		c.current = l
	}
	c.loaded = stamp
	return c.current, nil
}

// Token returns an access token that is not about to expire.
func (c *Client) Token(ctx context.Context) (string, error) {
	l, err := c.usable(ctx)
	switch {
	case err != nil:
		return "", err
	case l != nil && !l.expired():
		return l.AccessToken, nil
	case c.settingsFor(l).Grant.needsPerson() && !c.opts.Interactive:
		return "", c.notLoggedIn()
	}
	if l, err = c.loginOnce(ctx, c.fetchChallenge(ctx), l); err != nil {
		return "", err
	}
	return l.AccessToken, nil
}

// State describes the stored login.
type State struct {
	// Status is "none", "valid", "renewable" or "expired".
	Status  string    `json:"status"`
	Profile string    `json:"profile,omitzero"`
	Issuer  string    `json:"issuer,omitzero"`
	Scopes  []string  `json:"scopes,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// ID stays the same across renewals, and changes with each login.
	ID string `json:"-"`
}

// State returns the state of the stored login. It makes no network requests.
func (c *Client) State() State {
	l, _ := c.cached() // An unreadable login counts as no login.
	if l == nil {
		return State{Status: "none", Profile: c.opts.Profile}
	}
	state := State{Status: "valid", Profile: c.opts.Profile, Issuer: l.Provider.Issuer, Scopes: l.Scopes, Expires: l.Expiry, ID: l.ID}
	switch {
	case l.expired() && l.renewable():
		state.Status = "renewable"
	case l.expired():
		state.Status = "expired"
	}
	return state
}
