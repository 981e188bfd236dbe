package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/seal"
)

// This file ends logins at their provider. One that cannot be revoked now is set aside, and tried again at the next login or logout.

const (
	revocations = "revocations"
	// maxUnrevoked bounds the logins that are set aside for one server. Past it, the oldest is given up.
	maxUnrevoked = 64
)

// Logout stops using the login, has the provider revoke it, and reports whether there was one.
// If the provider cannot be reached, the login is out of use all the same, and Logout fails and can be called again.
func (c *Client) Logout(ctx context.Context) (bool, error) {
	unlock, err := c.store.lock(ctx, "store", nil)
	if err != nil {
		return false, err
	}
	defer unlock()
	l, unread := c.store.loadLogin()
	if unread != nil && !errors.Is(unread, errUnreadable) || errors.Is(unread, seal.ErrNoAnswer) {
		return false, unread
	}
	if unread != nil {
		c.opts.Say("The stored login cannot be read, so its tokens stay valid until they expire.")
	}
	ended := c.queueRevocation(l)
	if err := c.store.removeLogin(); err != nil {
		return false, err
	}
	if l != nil {
		c.store.forgetRegistration(l.Provider.Issuer)
	}
	if err := c.revokeAll(ctx, ended); err != nil {
		return true, fault.Connection.Errorf("the login is no longer used, but its tokens could not be revoked: %w; log out again when the provider can be reached", err)
	}
	return l != nil || unread != nil || ended != nil, nil
}

// replaceWith stores a new login, and sets the old one aside.
func (c *Client) replaceWith(ctx context.Context, l *login) error {
	unlock, err := c.store.lock(context.WithoutCancel(ctx), "store", nil) // The tokens exist now, and must not be lost to an interrupt.
	if err != nil {
		return err
	}
	defer unlock()
	old, _ := c.store.loadLogin() // One that cannot be read cannot be revoked.
	if err = c.keep(l); err == nil {
		c.queueRevocation(old)
	}
	return err
}

// revokeReplaced revokes the logins that were set aside for l, and reports whether there were any.
func (c *Client) revokeReplaced(ctx context.Context, l *login) bool {
	ctx = context.WithoutCancel(ctx) // Storing l has ended the wait for a login.
	unlock, err := c.store.lock(ctx, "store", nil)
	if err != nil { // The next login or logout meets them again.
		return false
	}
	defer unlock()
	ended := c.queueRevocation(nil)
	for _, old := range ended { // A provider may give out a token again for as long as it is valid.
		if old.AccessToken == l.AccessToken {
			old.AccessToken = ""
		}
		if old.RefreshToken == l.RefreshToken {
			old.RefreshToken = ""
		}
	}
	if err := c.revokeAll(ctx, ended); err != nil {
		c.opts.Say(fmt.Sprintf("mcpq: warning: the earlier login could not be revoked: %v; the next login or logout tries again", err))
	}
	return ended != nil
}

// queueRevocation adds a login, which may be nil, to those that wait to be revoked, and returns them all. The caller holds the store's lock.
func (c *Client) queueRevocation(l *login) (all []*login) {
	if stored, _ := load[[]*login](c.store, revocations, c.store.server); stored != nil { // Those that cannot be read cannot be revoked.
		all = *stored
	}
	if l != nil && l.Provider.RevocationEndpoint != "" {
		all = append(all[max(0, len(all)+1-maxUnrevoked):], l)
		_ = c.saveUnrevoked(all) // Logout tries them in any case, and a login has just shown that the store takes a write.
	}
	return all
}

func (c *Client) saveUnrevoked(all []*login) error {
	if all == nil {
		return c.store.remove(revocations, c.store.server)
	}
	where := StoreFile
	if slices.ContainsFunc(all, func(l *login) bool { return l.Settings.Store == StoreKeyring }) {
		where = StoreKeyring
	}
	return c.store.save(revocations, c.store.server, all, where)
}

// revokeAll keeps for later those about which the provider gave no answer. The caller holds the store's lock.
func (c *Client) revokeAll(ctx context.Context, all []*login) (failure error) {
	if all == nil {
		return nil
	}
	var left []*login
	for _, l := range all {
		err := failure // A provider that is down is waited for only once.
		if err == nil {
			err = c.revoke(ctx, *l)
		}
		if isRejection(err) {
			c.opts.Say("The tokens could not be revoked, and stay valid until they expire: " + err.Error())
		} else if err != nil {
			left, failure = append(left, l), err
		}
	}
	return errors.Join(failure, c.saveUnrevoked(left))
}

func (c *Client) revoke(ctx context.Context, l login) error {
	c.opts.Secrets.AddTokens(l.AccessToken, l.RefreshToken, l.Client.Secret, l.Settings.ClientSecret)
	if c.opts.admits(&l) {
		l.Settings = c.settingsFor(&l)
	}
	f := c.newFlow(ctx, &l)
	defer f.close()
	revoke := func(kind, token string) error {
		if token == "" {
			return nil
		}
		_, err := f.postAsClient(ctx, l.Provider.RevocationEndpoint, url.Values{"token": {token}, "token_type_hint": {kind}})
		if rejected, ok := errors.AsType[*rejection](err); ok && rejected.code == "unsupported_token_type" {
			return nil // A JWT gets this answer, since nobody can call one back.
		}
		return err
	}
	return cmp.Or(revoke("refresh_token", l.RefreshToken), revoke("access_token", l.AccessToken))
}

// isRefused reports whether the server turns a login away.
func (c *Client) isRefused(ctx context.Context, l *login) bool {
	ch, isChallenged := c.probe(ctx, l)
	return isChallenged && !ch.wantsScope() && ch.problem != useNonce
}
