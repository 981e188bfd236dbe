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

// This file revokes logins at their provider. A login that cannot be revoked at once is queued, and retried at the next login or logout.

const (
	revocations = "revocations"
	// maxUnrevoked limits the logins queued for revocation for one server. Beyond it, the oldest is dropped.
	maxUnrevoked = 64
)

// Logout removes the stored login, asks the provider to revoke it, and reports whether there was a login. If the provider
// cannot be reached, the login is still removed, but Logout returns an error and can be called again to retry the revocation.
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

// replaceWith stores a new login, and queues the old one for revocation.
func (c *Client) replaceWith(ctx context.Context, l *login) error {
	unlock, err := c.store.lock(context.WithoutCancel(ctx), "store", nil) // The tokens exist now, and must not be lost to an interrupt.
	if err != nil {
		return err
	}
	defer unlock()
	old, _ := c.store.loadLogin() // An unreadable login cannot be revoked.
	if err = c.keep(l); err == nil {
		c.queueRevocation(old)
	}
	return err
}

// revokeReplaced revokes the queued logins after l has replaced them, and reports whether there were any.
func (c *Client) revokeReplaced(ctx context.Context, l *login) bool {
	ctx = context.WithoutCancel(ctx) // Storing l may have made watchStore cancel ctx.
	unlock, err := c.store.lock(ctx, "store", nil)
	if err != nil { // The next login or logout retries them.
		return false
	}
	defer unlock()
	ended := c.queueRevocation(nil)
	for _, old := range ended { // A provider may issue the same token again while it is valid, so spare the tokens that l uses.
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
	if stored, _ := load[[]*login](c.store, revocations, c.store.server); stored != nil { // An unreadable queue cannot be revoked.
		all = *stored
	}
	if l != nil && l.Provider.RevocationEndpoint != "" {
		all = append(all[max(0, len(all)+1-maxUnrevoked):], l)
		_ = c.saveUnrevoked(all) // Logout revokes them even if this fails, and a login has just written to the store.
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

// revokeAll revokes logins, and leaves in the queue those for which the provider could not be reached. The caller holds the store's lock.
func (c *Client) revokeAll(ctx context.Context, all []*login) (failure error) {
	if all == nil {
		return nil
	}
	var left []*login
	for _, l := range all {
		err := failure // After one failure, do not wait for the provider again.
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
			return nil // Providers answer this for a JWT, which cannot be revoked.
		}
		return err
	}
	return cmp.Or(revoke("refresh_token", l.RefreshToken), revoke("access_token", l.AccessToken))
}

// isRefused sends a probe with the login, and reports whether the server rejects its token.
func (c *Client) isRefused(ctx context.Context, l *login) bool {
	ch, isChallenged := c.probe(ctx, l)
	return isChallenged && !ch.wantsScope() && ch.problem != useNonce
}
