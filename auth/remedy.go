package auth

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/secret"
)

// remedies records what has been tried after the server refused one request. Each remedy is tried only once.
type remedies struct {
	renewal  error // renewal says why renewing did not help. It is nil until that has been tried.
	loggedIn bool
}

var errRenewed = errors.New("the server refuses the renewed token")

// answerChallenge responds to a challenge by returning another login to try: a newer stored one, a renewed one or a new one.
func (c *Client) answerChallenge(ctx context.Context, ch challenge, refused *login, tried *remedies, mayPrompt bool) (*login, error) {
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
			ch.scopes = union(stored.scopesToKeep(), ch.scopes)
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
	case ch.metadataURL == "": // This is typical of a server that wants an API key.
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
