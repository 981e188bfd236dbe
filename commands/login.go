package commands

import (
	"context"
	"fmt"
	"strings"

	"mcpq/internal/client"
	"mcpq/internal/target"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
)

func loginCommand(e *env) *cli.Command {
	var o connectOptions
	return &cli.Command{
		Usage: "log in to a server with OAuth", ArgsUsage: "SERVER",
		UsageText: `mcpq login https://example.com/mcp
mcpq login https://example.com/mcp --no-browser
mcpq login https://example.com/mcp --grant client-credentials --client-id ci --client-secret-file secret.txt`,
		Description: "Logs in and stores the tokens. Other commands then use them, and refresh them when needed. " +
			"For a group, logs in to each member that needs it, one at a time.\n\n" +
			"Set $BROWSER to choose the command that opens the login page.",
		Flags:  o.connectFlags(e),
		Action: action(e, &o, runLogin),
	}
}

func logoutCommand(e *env) *cli.Command {
	var o connectOptions
	return &cli.Command{
		Usage: "revoke and delete a stored login", ArgsUsage: "SERVER",
		UsageText: "mcpq logout https://example.com/mcp --profile work",
		Flags:     o.connectFlags(e),
		Action:    action(e, &o, runLogout),
	}
}

func tokenCommand(e *env) *cli.Command {
	var o connectOptions
	return &cli.Command{
		Usage: "print a fresh access token", ArgsUsage: "SERVER",
		UsageText: `TOKEN=$(mcpq token https://example.com/mcp)`,
		Flags:     o.connectFlags(e),
		Action:    action(e, &o, runToken),
	}
}

// withLogin opens a route to a server and calls use. It fails if the server cannot use an OAuth login.
func (o *connectOptions) withLogin(ctx context.Context, e *env, s *target.Plan, interactive bool, use func(*target.Route) error) error {
	if s.Kind != target.KindURL || strings.HasPrefix(s.URL, target.SocketPrefix) {
		return fault.Usage.Errorf("%s is not at a URL on the web, and only such servers have logins", s)
	}
	return o.withRoute(ctx, e, s, interactive, func(route *target.Route) error {
		if err := route.PrepareLogin(ctx); err != nil {
			return err
		}
		if route.Auth == nil {
			return fault.Usage.Errorf("%s is given an Authorization of its own, so no login would be used", s)
		}
		return use(route)
	})
}

// withLogins is like withLogin, but also accepts a group. It calls use for each member that can have a login, one at a time.
func (o *connectOptions) withLogins(ctx context.Context, e *env, words []string, interactive bool, use func(route *target.Route, isMember bool) error) error {
	o.direct = true
	s, err := o.resolveOnly(e, words)
	if err != nil {
		return err
	}
	if !s.IsGroup() {
		return o.withLogin(ctx, e, s, interactive, func(route *target.Route) error { return use(route, false) })
	}
	return o.withRoute(ctx, e, s, false, func(group *target.Route) (failure error) {
		for _, member := range group.Members() {
			err := o.withRoute(ctx, e, member, interactive, func(route *target.Route) error {
				if err := route.PrepareLogin(ctx); err != nil || route.Auth == nil {
					return err
				}
				return use(route, true)
			})
			if err != nil {
				e.streams.Warn(fmt.Sprintf("%s: %v", member, err))
				failure = fault.KindOf(err).Errorf("that failed for some members of %s", s)
			}
		}
		return failure
	})
}

func runLogin(ctx context.Context, e *env, o *connectOptions, words []string) error {
	return o.withLogins(ctx, e, words, true, func(route *target.Route, isMember bool) error {
		if isMember { // Just connect, which starts a login only if the member needs one.
			err := (&client.Stored{Route: route}).Refresh(ctx)
			if err == nil {
				e.streams.Notef("%s lets you in", route.Plan)
			}
			return err
		}
		err := route.Auth.Login(ctx)
		if err == nil {
			e.streams.Notef("logged in to %s", route.Plan)
		}
		return err
	})
}

func runLogout(ctx context.Context, e *env, o *connectOptions, words []string) error {
	return o.withLogins(ctx, e, words, false, func(route *target.Route, isMember bool) error {
		switch found, err := route.Auth.Logout(ctx); {
		case err != nil:
			return err
		case found:
			e.streams.Notef("logged out of %s", route.Plan)
		case !isMember:
			e.streams.Notef("there was no login for %s", route.Plan)
		}
		return nil
	})
}

func runToken(ctx context.Context, e *env, o *connectOptions, words []string) error {
	s, err := o.resolveOnly(e, words)
	if err != nil {
		return err
	}
	if s.IsGroup() {
		return fault.Usage.Errorf("a group has no token of its own; name one of its members")
	}
	return o.withLogin(ctx, e, s, o.mayLogIn(e), func(route *target.Route) error {
		token, err := route.Auth.Token(ctx)
		if err != nil {
			return err
		}
		return e.print(token + "\n")
	})
}
