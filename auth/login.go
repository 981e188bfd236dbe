package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/base/wait"
)

const (
	// failureMemory keeps the requests that queue behind a failed login from each opening a browser.
	failureMemory = 5 * time.Second

	storePollInterval = 200 * time.Millisecond
)

// A login is tokens for one server, and all it takes to renew them. It is not
// modified once it is shared.
type login struct {
	ID       string   `json:"id"`
	Settings Settings `json:"settings"`
	Provider provider `json:"provider"`
	Client   client   `json:"client"`
	Resource string   `json:"resource,omitzero"`
	// Scopes are those that were asked for, and those that were granted.
	Scopes []string `json:"scopes,omitzero"`
	// Asked is nil only in a login of the first release; see asked.
	Asked []string `json:"asked,omitzero"`
	// Granted is what the provider last said that the tokens are good for, if it has said.
	Granted []string `json:"granted,omitzero"`
	Quirks  quirks   `json:"quirks,omitzero"`
	DPoPKey []byte   `json:"dpopKey,omitzero"`

	AccessToken  string    `json:"accessToken"`
	TokenType    string    `json:"tokenType,omitzero"`
	RefreshToken string    `json:"refreshToken,omitzero"`
	Obtained     time.Time `json:"obtained"`
	Expiry       time.Time `json:"expiry,omitzero"`
	// RefreshTokenLasts is set once a renewal has left the refresh token as it was.
	RefreshTokenLasts bool `json:"refreshTokenLasts,omitzero"`
}

func (l *login) expired() bool { return !l.Expiry.IsZero() && time.Now().After(l.Expiry) }

// expiring allows a quarter of the token's life, and at most a minute, for clocks and slow requests.
func (l *login) expiring() bool {
	return !l.Expiry.IsZero() && time.Until(l.Expiry) < min(l.Expiry.Sub(l.Obtained)/4, time.Minute)
}

func (l *login) renewable() bool         { return l.RefreshToken != "" || !l.Settings.Grant.needsPerson() }
func (l *login) lacks(scope string) bool { return !slices.Contains(l.Scopes, scope) }

// spendsRefreshToken reports whether a renewal may make the stored login useless.
func (l *login) spendsRefreshToken() bool {
	return l.Settings.Grant.needsPerson() && !l.RefreshTokenLasts
}

// replaces reports whether l came after other. Either may be nil.
func (l *login) replaces(other *login) bool {
	return l != nil && (other == nil || l.AccessToken != other.AccessToken || !l.Obtained.Equal(other.Obtained))
}

// Login logs in anew, challenged or not. It keeps the scopes and settings of an
// earlier login, unless the new settings replace or contradict them.
func (c *Client) Login(ctx context.Context) error {
	previous, err := c.store.loadLogin()
	if err != nil {
		return err
	}
	if previous != nil && !c.opts.admits(previous) {
		previous = nil
	}
	if previous != nil && c.opts.Scopes != nil {
		previous.Scopes, previous.Asked = nil, nil
	}
	ctx, cancel := c.withLoginTimeout(ctx)
	defer cancel()
	_, err = c.authorize(ctx, c.settingsFor(previous), c.provoke(ctx), previous)
	return err
}

func (c *Client) withLoginTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.opts.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, c.opts.Timeout,
		fault.Auth.Errorf("the login was not completed within %s; run: %s", units.FormatDuration(c.opts.Timeout), c.opts.LoginCommand))
}

// loginOnce outlives the request that began it: a host that gives up on its
// request must not take the page away from the person who is filling it in.
func (c *Client) loginOnce(ctx context.Context, ch challenge, previous *login) (*login, error) {
	c.mu.Lock()
	if c.attempt == nil || isSpent(c.attempt) {
		c.attempt = wait.Start(func() (*login, error) { return c.loginInTurn(context.WithoutCancel(ctx), ch, previous) })
	}
	attempt := c.attempt
	c.mu.Unlock()
	return attempt.Wait(ctx)
}

func isSpent(attempt *wait.Attempt[*login]) bool {
	_, succeeded := attempt.Value()
	return succeeded || attempt.FailedBefore(failureMemory)
}

var errLoggedInElsewhere = errors.New("another process has logged in")

// loginInTurn lets one process at a time log in, and takes a login from any other.
func (c *Client) loginInTurn(ctx context.Context, ch challenge, previous *login) (*login, error) {
	settings := c.settingsFor(previous)
	if settings.Grant.needsPerson() {
		c.waiting.Add(1)
		defer c.waiting.Add(-1)
	}
	ctx, cancel := c.withLoginTimeout(ctx)
	defer cancel()
	ctx, overtaken := context.WithCancelCause(ctx)
	defer overtaken(nil)
	go c.watchStore(ctx, previous, overtaken)

	unlock, err := c.store.lock(ctx, "login", func() {
		if settings.Grant.needsPerson() {
			c.opts.Say("Waiting for the login that another mcpq has started.")
		}
	})
	if err == nil {
		defer unlock()
	}
	l, _ := c.reload() // An unreadable store fails again below.
	if err == nil && !l.replaces(previous) {
		l, err = c.authorize(ctx, settings, ch, previous)
	}
	if err != nil && errors.Is(context.Cause(ctx), errLoggedInElsewhere) {
		return c.reload()
	}
	return l, err
}

func (c *Client) watchStore(ctx context.Context, previous *login, overtaken context.CancelCauseFunc) {
	for wait.For(ctx, storePollInterval) == nil {
		if l, _ := c.store.loadLogin(); l.replaces(previous) && c.opts.admits(l) { // A store that cannot be read has no new login.
			overtaken(errLoggedInElsewhere)
		}
	}
}

// authorize gets and stores a new login, and revokes the one that it replaces.
func (c *Client) authorize(ctx context.Context, settings Settings, ch challenge, previous *login) (*login, error) {
	if err := cmp.Or(settings.check(c.names()), requireSecure(c.opts.Server, c.opts.AllowHTTP, c.names())); err != nil {
		return nil, err
	}
	l, err := c.obtain(ctx, settings, ch, previous)
	// Some providers give two logins of one person the same grant, and revoke the whole of it.
	if err == nil && c.revokeReplaced(ctx, l) && c.isRefused(ctx, l) {
		l, err = c.obtain(ctx, settings, ch, l)
	}
	return l, err
}

// obtain tells the browser of success only once the login is stored.
func (c *Client) obtain(ctx context.Context, settings Settings, ch challenge, previous *login) (*login, error) {
	f := c.newFlow(ctx, &login{ID: rand.Text(), Settings: settings})
	defer f.close()
	err := f.plan(ctx, ch, previous)
	if err == nil {
		err = f.grant(ctx)
	}
	if err == nil {
		err = c.replaceWith(ctx, f.login)
	}
	if f.endPage(err); err != nil {
		return nil, err
	}
	return f.login, nil
}
