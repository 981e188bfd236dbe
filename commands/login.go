package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
)

func (a *app) loginCommand() *cli.Command {
	var o connectOptions
	return &cli.Command{
		Usage: "log in to a server with OAuth", ArgsUsage: "SERVER",
		UsageText: `mcpq login https://example.com/mcp
mcpq login https://example.com/mcp --no-browser
mcpq login https://example.com/mcp --grant client-credentials --client-id ci --client-secret-file secret.txt`,
		Description: "Stores a login, which every other command then uses and renews. $BROWSER, if set, opens the page.",
		Flags:       a.connectFlags(&o),
		Action:      action(&o, a.login),
	}
}

func (a *app) logoutCommand() *cli.Command {
	var o connectOptions
	return &cli.Command{
		Usage: "revoke and forget a login", ArgsUsage: "SERVER",
		UsageText: "mcpq logout https://example.com/mcp --profile work",
		Flags:     a.connectFlags(&o),
		Action:    action(&o, a.logout),
	}
}

func (a *app) tokenCommand() *cli.Command {
	var o connectOptions
	return &cli.Command{
		Usage: "print a fresh access token", ArgsUsage: "SERVER",
		UsageText: `TOKEN=$(mcpq token https://example.com/mcp)`,
		Flags:     a.connectFlags(&o),
		Action:    action(&o, a.token),
	}
}

func (a *app) loginRoute(o *connectOptions, words []string, interactive bool) (*route, error) {
	word, _, err := a.splitServer(words, 0, 0)
	if err != nil {
		return nil, err
	}
	s, err := a.resolve(o, word)
	if err != nil {
		return nil, err
	}
	if s.URL == "" {
		return nil, fault.Usage.Errorf("%s is not at a URL, and only such servers have logins", s)
	}
	r, err := a.route(o, s, interactive)
	if err == nil && r.login == nil {
		err = fault.Usage.Errorf("%s is given an Authorization of its own, so no login would be used", s)
	}
	return r, err
}

func (a *app) login(ctx context.Context, o *connectOptions, words []string) error {
	r, err := a.loginRoute(o, words, true)
	if err == nil {
		err = r.login.Login(ctx)
	}
	if err == nil {
		a.streams.Notef("logged in to %s", r.server)
	}
	return err
}

func (a *app) logout(ctx context.Context, o *connectOptions, words []string) error {
	r, err := a.loginRoute(o, words, false)
	if err != nil {
		return err
	}
	switch found, err := r.login.Logout(ctx); {
	case err != nil:
		return err
	case found:
		a.streams.Notef("logged out of %s", r.server)
	default:
		a.streams.Notef("there was no login for %s", r.server)
	}
	return nil
}

func (a *app) token(ctx context.Context, o *connectOptions, words []string) error {
	r, err := a.loginRoute(o, words, a.mayLogIn(o))
	if err != nil {
		return err
	}
	token, err := r.login.Token(ctx)
	if err != nil {
		return err
	}
	return a.print(token + "\n")
}
