package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/base/wait"
)

const (
	// failureCacheTime is how long a failed login is remembered, so that the requests queued behind it do not each open a browser.
	failureCacheTime = 5 * time.Second

	storePollInterval = 200 * time.Millisecond
)

// A login holds the tokens for one server, and everything needed to renew them. It is not modified once it is shared.
type login struct {
	ID       string   `json:"id"`
	Settings Settings `json:"settings"`
	Provider provider `json:"provider"`
	Client   client   `json:"client"`
	Resource string   `json:"resource,omitzero"`
	// Scopes are those that were asked for, and those that were granted.
	Scopes []string `json:"scopes,omitzero"`
	// Asked holds the requested scopes. It is nil only in a login stored by mcpq's first release; see asked.
	Asked []string `json:"asked,omitzero"`
	// Granted holds the scopes in the last token response that listed any.
	Granted []string `json:"granted,omitzero"`
	Quirks  quirks   `json:"quirks,omitzero"`
	DPoPKey []byte   `json:"dpopKey,omitzero"`

	AccessToken  string    `json:"accessToken"`
	TokenType    string    `json:"tokenType,omitzero"`
	RefreshToken string    `json:"refreshToken,omitzero"`
	Obtained     time.Time `json:"obtained"`
	Expiry       time.Time `json:"expiry,omitzero"`
	// RefreshTokenLasts is set if the last renewal did not rotate the refresh token.
	RefreshTokenLasts bool `json:"refreshTokenLasts,omitzero"`
}

func (l *login) expired() bool { return !l.Expiry.IsZero() && time.Now().After(l.Expiry) }

// expiring reports whether the token is about to expire. The margin for clock skew and slow requests
// is a quarter of the token's lifetime, and at most a minute.
func (l *login) expiring() bool {
	return !l.Expiry.IsZero() && time.Until(l.Expiry) < min(l.Expiry.Sub(l.Obtained)/4, time.Minute)
}

func (l *login) renewable() bool         { return l.RefreshToken != "" || !l.Settings.Grant.needsPerson() }
func (l *login) lacks(scope string) bool { return !slices.Contains(l.Scopes, scope) }

// spendsRefreshToken reports whether a renewal may rotate the refresh token, which would invalidate the stored one.
func (l *login) spendsRefreshToken() bool {
	return l.Settings.Grant.needsPerson() && !l.RefreshTokenLasts
}

// replaces reports whether l came after other. Either may be nil.
func (l *login) replaces(other *login) bool {
	return l != nil && (other == nil || l.AccessToken != other.AccessToken || !l.Obtained.Equal(other.Obtained))
}

// Login starts a new login, even if the server has not asked for one. It keeps the scopes and settings
// of an earlier login, unless the new settings replace or contradict them.
func (c *Client) Login(ctx context.Context) error {
	if m := c.store.machine; m != nil {
		m.isAsked.Store(true)
		defer m.isAsked.Store(false)
	}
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
	settings := c.settingsFor(previous)
	if c.opts.Grant == "" && !settings.Grant.needsPerson() {
		c.opts.Say(fmt.Sprintf(c.names().In("the earlier login's grant %s is used again; to log in as a person, add {Grant} code"), settings.Grant))
	}
	if _, err = c.authorize(ctx, settings, c.fetchChallenge(ctx), previous); err == nil && c.store.machine != nil {
		return c.store.remove("logins", c.store.slotBeside())
	}
	return err
}

func (c *Client) withLoginTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.opts.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, c.opts.Timeout,
		fault.Auth.Errorf("the login was not completed within %s; run: %s", units.FormatDuration(c.opts.Timeout), c.opts.LoginCommand))
}

// loginOnce starts a login, or joins the one in progress. The login continues if ctx ends, so that a
// host's giving up on its request does not interrupt the user in the browser.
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
	return succeeded || attempt.FailedLongerAgoThan(failureCacheTime)
}

var errLoggedInElsewhere = errors.New("another process has logged in")

// loginInTurn logs in under a lock, so that only one process does so at a time. If another process stores a login first, it uses that one.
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
	// Some providers give two logins of one person the same grant, so revoking the old login also revokes the new one. Log in again if so.
	if err == nil && c.revokeReplaced(ctx, l) && c.isRefused(ctx, l) {
		l, err = c.obtain(ctx, settings, ch, l)
	}
	return l, err
}

// obtain runs one login and stores it. The browser is shown success only after the login is stored.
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
