package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"mcpq/internal/base/fault"
)

// keep makes l the login, also if it cannot be stored. The caller holds the store's lock.
func (c *Client) keep(l *login) error { return c.install(l, false) }

// install marks a renewal as unstored in the step that makes it current, or a reload could bring back the spent one.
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

// keepRenewed goes on with a login that cannot be stored, and says so. Close tries again.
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
	if l, _ := c.cached(); err != nil && l != nil && l.spendsRefreshToken() { // Err says enough.
		c.opts.Say("mcpq: warning: the renewed login is lost; run: " + c.opts.LoginCommand)
	}
}

func (c *Client) hasUnstored() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unstored
}

// renew gets new tokens without a person. Refresh tokens may be good for one
// use only, so it does so under a lock, and only if nobody else already has.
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
	// The store has to show that it takes a write before the only copy of a token is spent.
	if stored.spendsRefreshToken() && !c.hasUnstored() {
		if err := c.keep(stored); err != nil {
			return nil, fault.KindOf(err).Errorf("the login was not renewed, since it could not be stored: %w", err)
		}
	}
	return c.renewLocked(context.WithoutCancel(ctx), *stored) // An answer that goes unread loses the login.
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
		l.RefreshToken = "" // It is dead for good, and presenting it again may count as theft.
		err = cmp.Or(c.keep(&l), err)
	}
	if err != nil {
		return nil, err
	}
	c.keepRenewed(&l)
	return &l, nil
}
