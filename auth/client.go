// Package auth logs in to MCP servers with OAuth, keeps the logins, and
// verifies the tokens that others bring to the proxy.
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
	// Header is what the server is sent with every request.
	Header http.Header
	// Keys, if set, are added to the requests for the server. After a 401, they are renewed before any login starts.
	Keys Keys
	// Transport carries every request, to the server and to its providers.
	Transport *http.Transport
	// Watch is optional.
	Watch Watcher
	// AllowHTTP lets credentials travel over plain HTTP beyond loopback.
	AllowHTTP bool
	// ForgetSecret keeps ClientSecret out of the store.
	ForgetSecret bool
	// Secrets learns of every credential, so that none is ever printed.
	Secrets *secret.Set

	// Interactive allows a login that needs a person. Without it, LoginCommand
	// is what the user is told to run.
	Interactive  bool
	LoginCommand string
	NoBrowser    bool
	// Timeout is how long a person has to log in.
	Timeout time.Duration
	// Say tells the user what to do.
	Say func(string)
	// PasteContext, if set, reads the address to which a browser elsewhere was redirected. Its context ends with the login.
	PasteContext func(context.Context) (string, error)
	// NameSetting, if set, returns what the program calls a field of these options,
	// such as a flag. Errors use that name in their advice.
	NameSetting func(field string) string
}

// Client is an http.RoundTripper that presents a login to one server, and gets
// or renews one when challenged. It is safe for concurrent use.
type Client struct {
	opts     Options
	store    store
	stamp    func() stamp
	renewing wait.Lock
	waiting  atomic.Int32
	nonces   nonces
	reach    reach

	mu sync.Mutex
	// loaded describes the login's file as it was read, and is zero until it has been.
	loaded  stamp
	current *login
	// unstored is set while current is a renewal that the store did not take.
	unstored bool
	// attempt is the latest login, which all requests that need one share.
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
	if files.keyring.Say = opts.Say; opts.Interactive {
		files.keyring.Patience = opts.Timeout
	}
	return &Client{opts: opts, renewing: wait.NewLock(), store: files, stamp: files.stamper()}
}

func transportOr(given *http.Transport) *http.Transport {
	usual, _ := http.DefaultTransport.(*http.Transport) // A program may have replaced it with another kind.
	return cmp.Or(given, usual, new(http.Transport))
}

func (c *Client) names() setting.Namer { return c.opts.NameSetting }

// identifier tells apart the tenants that some servers name in the query, which may hold a key.
func identifier(server *url.URL) string {
	if server.RawQuery == "" {
		return canonical(server)
	}
	return canonical(server) + "?" + home.Name(server.RawQuery)
}

// canonical is the server's identifier as a resource.
func canonical(server *url.URL) string {
	u := url.URL{Scheme: server.Scheme, Host: strings.ToLower(server.Host), Path: server.Path, RawPath: server.RawPath}
	if u.Path == "/" {
		u.Path = ""
	}
	return u.String()
}

// Close waits for a renewal that is under way: its answer may hold the only
// refresh token that still works.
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

// cached reads the store again if another process has logged in or out, so that a bridge or a session changes with it.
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
	// Where the store still has an earlier state of our login, ours is the one that works.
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
	if l, err = c.loginOnce(ctx, c.provoke(ctx), l); err != nil {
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

// State returns the state of the stored login, without asking anybody.
func (c *Client) State() State {
	l, _ := c.cached() // One that cannot be read is as good as none.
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
