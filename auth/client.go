// Package auth logs in to MCP servers with OAuth, keeps the logins, and
// verifies the tokens that others bring to the proxy.
package auth

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/setting"
	"mcpq/internal/base/wait"
	"mcpq/internal/system/home"
	"mcpq/internal/wire/secret"
	"mcpq/internal/wire/sendonce"
	"mcpq/internal/wire/weburl"
)

// maxChallenges bounds how often one request is sent again with other credentials.
const maxChallenges = 5

// Secrets is a set of credentials, which its Redact method masks in a text. The zero value is empty.
type Secrets = secret.Set

// Options configure a Client. Only Server is required.
type Options struct {
	Settings
	Server *url.URL
	// Header is what the server is sent with every request.
	Header http.Header
	// Transport carries every request, to the server and to its providers.
	Transport *http.Transport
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
	// Paste, if set, reads the address to which a browser elsewhere was redirected.
	Paste func() (string, error)
	// PasteContext takes the place of Paste, and returns when its context ends, as that does with the login.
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
	renewing wait.Lock
	waiting  atomic.Int32
	nonces   nonces
	reach    reach

	mu      sync.Mutex
	loaded  bool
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
	if opts.PasteContext == nil && opts.Paste != nil {
		opts.PasteContext = func(context.Context) (string, error) { return opts.Paste() }
	}
	opts.Secrets.Add(opts.ClientSecret)
	opts.Scopes = union(opts.Scopes)
	return &Client{
		opts: opts, renewing: wait.NewLock(),
		store: store{server: identifier(opts.Server), resource: opts.Resource, profile: opts.Profile, secrets: opts.Secrets, names: opts.NameSetting},
	}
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

// RoundTrip implements http.RoundTripper.
func (c *Client) RoundTrip(request *http.Request) (*http.Response, error) {
	if !weburl.SameOrigin(request.URL, c.opts.Server) {
		return c.transport().RoundTrip(request)
	}
	ctx := request.Context()
	l, err := c.usable(ctx)
	var tried remedies
	for count := 0; err == nil; count++ {
		var response *http.Response
		if response, err = c.send(request, l); err != nil {
			break
		}
		challenge, challenged := challengeOf(response)
		if !challenged || request.Method == http.MethodDelete {
			return response, nil
		}
		if mayHaveRun(request, response, challenge) {
			c.renewForNext(ctx, l)
			return response, nil
		}
		discard(response)
		switch {
		case count == maxChallenges:
			err = c.denial(challenge)
		case challenge.problem != useNonce || l == nil:
			l, err = c.meet(ctx, challenge, l, &tried, mayPrompt(request))
		}
	}
	return nil, err
}

func (c *Client) transport() http.RoundTripper { return sendonce.Transport{Base: c.opts.Transport} }

// renewForNext keeps a server whose refusals look like answers from refusing the same token for ever.
func (c *Client) renewForNext(ctx context.Context, refused *login) {
	if refused != nil && refused.renewable() {
		_, _ = c.renew(ctx, refused) // The request has its answer, and the next one meets any failure again.
	}
}

// mayPrompt is false for the background stream of a session, which nobody waits for.
func mayPrompt(request *http.Request) bool {
	return request.Method == http.MethodPost || request.Header.Get("Mcp-Protocol-Version") == ""
}

func discard(response *http.Response) {
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, maxDocument)) // Reading it only lets the connection be used again.
	response.Body.Close()
}

func (c *Client) send(original *http.Request, l *login) (*http.Response, error) {
	ctx := original.Context()
	if !c.reach.known() {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: c.notePeer})
	}
	request := original.WithContext(ctx)
	if original.GetBody != nil {
		request.Body, _ = original.GetBody() // That only makes a reader of bytes in memory.
	}
	if l != nil {
		request.Header = original.Header.Clone()
		if err := c.present(request, l); err != nil {
			return nil, err
		}
	}
	response, err := c.transport().RoundTrip(request)
	if err == nil {
		c.nonces.note(request.URL, response.Header)
	}
	return response, err
}

func (c *Client) present(request *http.Request, l *login) error {
	if err := requireSecure(request.URL, c.opts.AllowHTTP, c.names()); err != nil {
		return err
	}
	if !l.boundToKey() {
		request.Header.Set("Authorization", "Bearer "+l.AccessToken)
		return nil
	}
	request.Header.Set("Authorization", "DPoP "+l.AccessToken)
	return c.nonces.prove(request, l.DPoPKey, l.AccessToken)
}

func requireSecure(u *url.URL, allowHTTP bool, names setting.Namer) error {
	if weburl.IsSecure(u) || allowHTTP && u.Scheme == "http" {
		return nil
	}
	if u.Scheme != "http" {
		return fault.Auth.Errorf("refusing a login URL with the scheme %q", u.Scheme)
	}
	return fault.Auth.Errorf(names.In("refusing to log in over plain HTTP at %s; use https, or {AllowHTTP} on a network you trust"), secret.URL(u))
}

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

func (c *Client) cached() (*login, error) {
	c.mu.Lock()
	loaded, current := c.loaded, c.current
	c.mu.Unlock()
	if loaded {
		return current, nil
	}
	return c.reload()
}

// reload reads the store, to which other processes write too.
func (c *Client) reload() (*login, error) {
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
		c.loaded, c.current = true, l
	}
	return c.current, nil
}

// remedies are what has been tried for one request. Each is tried once.
type remedies struct {
	renewal  error // It says why renewing was no use, once that has been tried.
	loggedIn bool
}

var errRenewed = errors.New("the server refuses the renewed token")

// meet returns a login that may do better than the one that was refused.
func (c *Client) meet(ctx context.Context, ch challenge, refused *login, tried *remedies, mayPrompt bool) (*login, error) {
	stored, err := c.reload()
	switch {
	case err != nil:
		return nil, err
	case stored.replaces(refused) && !stored.expired():
		return stored, nil
	case ch.wantsScope():
		if stored != nil && !slices.ContainsFunc(ch.scopes, stored.lacks) {
			return nil, c.denial(ch)
		}
	case tried.loggedIn:
		return nil, c.denial(ch)
	case stored != nil && stored.renewable() && tried.renewal == nil:
		renewed, err := c.renew(ctx, stored)
		if tried.renewal = cmp.Or(err, errRenewed); !isRejection(err) {
			return renewed, err
		}
	}
	tried.loggedIn = true
	settings := c.settingsFor(stored)
	if settings.Grant.needsPerson() && (!c.opts.Interactive || !mayPrompt) {
		if stored != nil {
			ch.scopes = union(stored.Scopes, ch.scopes)
		}
		return nil, c.loginNeeded(ch, tried.renewal)
	}
	return c.loginOnce(ctx, ch, stored)
}

func (c *Client) settingsFor(stored *login) Settings {
	if stored == nil {
		return c.opts.Settings
	}
	return c.opts.Over(stored.Settings)
}

func (c *Client) loginNeeded(ch challenge, reason error) error {
	server := secret.URL(c.opts.Server)
	switch scopes := strings.Join(ch.scopes, " "); {
	case ch.wantsScope() && isPlain(scopes):
		return fault.Auth.Errorf(c.names().In("%s needs more access; run: %s {Scopes} '%s'"), server, c.opts.LoginCommand, scopes)
	case reason != nil:
		return fault.Auth.Errorf("the login has run out (%w)\nrun: %s", reason, c.opts.LoginCommand)
	case ch.metadataURL == "": // A server that wants an API key answers like this.
		return fault.Auth.Errorf(c.names().In("%s answered 401 Unauthorized; pass credentials with {Header}, or run: %s"), server, c.opts.LoginCommand)
	default:
		return c.notLoggedIn()
	}
}

func (c *Client) notLoggedIn() error {
	return fault.Auth.Errorf("%s needs a login; run: %s", secret.URL(c.opts.Server), c.opts.LoginCommand)
}

// isPlain reports whether a server's text can stand between single quotes in a command to paste.
func isPlain(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '\'' || r == '\\' })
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
