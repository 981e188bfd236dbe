package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"mcpq/internal/base/fault"
)

// keep stores l and makes it the current login, even if storing fails. The caller holds the store's lock.
func (c *Client) keep(l *login) error { return c.install(l, false) }

// install stores l and makes it the current login. If a renewal cannot be stored, it sets unstored in the
// same critical section. Otherwise a reload could bring back the old login, whose refresh token is used up.
func (c *Client) install(l *login, isRenewal bool) error {
	stored := *l
	if c.opts.ForgetSecret {
		stored.Settings.ClientSecret = ""
	}
	err := c.store.saveLogin(&stored)
	stamp := c.stamp()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loaded, c.current = stamp, l
	c.unstored = (c.unstored || isRenewal) && err != nil
	return err
}

// keepRenewed installs a renewed login. If that cannot be stored, it warns and uses the login anyway, and Close retries storing it.
func (c *Client) keepRenewed(l *login) {
	if err := c.install(l, true); err != nil {
		c.opts.Say(fmt.Sprintf("mcpq: warning: the renewed login is not stored: %v", err))
	}
}

// storeAtLast makes one more attempt at storing a login that only this process has.
func (c *Client) storeAtLast() {
	if !c.hasUnstored() {
		return
	}
	unlock, err := c.store.lock(context.Background(), "store", nil)
	if err == nil {
		defer unlock()
		var l *login
		if l, err = c.reload(); l != nil {
			err = c.keep(l)
		}
	}
	if l, _ := c.cached(); err != nil && l != nil && l.spendsRefreshToken() { // err already describes the failure.
		c.opts.Say("mcpq: warning: the renewed login is lost; run: " + c.opts.LoginCommand)
	}
}

func (c *Client) hasUnstored() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unstored
}

// renew gets new tokens without user interaction. A refresh token may be valid for only one use, so
// renew holds a lock, and does nothing if another goroutine or process has already renewed the login.
func (c *Client) renew(ctx context.Context, old *login) (*login, error) {
	if err := c.renewing.Acquire(ctx); err != nil {
		return nil, err
	}
	defer c.renewing.Release()
	unlock, err := c.store.lock(ctx, "store", nil)
	if err != nil {
		return nil, err
	}
	defer unlock()
	stored, err := c.reload()
	switch {
	case err != nil:
		return nil, err
	case stored == nil || !stored.renewable():
		return nil, &rejection{code: "invalid_grant", description: "logged out"}
	case stored.replaces(old) && !stored.expired():
		return stored, nil
	}
	// Check that the store is writable before using up the refresh token, or its replacement could not be saved.
	if stored.spendsRefreshToken() && !c.hasUnstored() {
		if err := c.keep(stored); err != nil {
			return nil, fault.KindOf(err).Errorf("the login was not renewed, since it could not be stored: %w", err)
		}
	}
	return c.renewLocked(context.WithoutCancel(ctx), *stored) // Cancelling could lose the new refresh token, and so the login.
}

func (c *Client) renewLocked(ctx context.Context, l login) (*login, error) {
	l.Settings = c.settingsFor(&l)
	f := c.newFlow(ctx, &l)
	defer f.close()
	var err error
	if presented := l.RefreshToken; l.Settings.Grant.needsPerson() {
		err = f.refresh(ctx)
		l.RefreshTokenLasts = err == nil && l.RefreshToken == presented
	} else {
		err = f.grant(ctx)
	}
	if rejected, ok := errors.AsType[*rejection](err); ok && rejected.code == "invalid_grant" {
		l.RefreshToken = "" // The token is invalid, and the provider may treat another use of it as theft.
		err = cmp.Or(c.keep(&l), err)
	}
	if err != nil {
		return nil, err
	}
	c.keepRenewed(&l)
	return &l, nil
}
