package commands

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpq/auth"
	"mcpq/internal/admit"
	"mcpq/internal/admit/issuer"
	"mcpq/internal/base/fault"
	"mcpq/internal/system/home"
	"mcpq/internal/target"
	"mcpq/internal/wire/weburl"
	"mcpq/proxy"
)

// admissionOptions say who may call a proxy.
type admissionOptions struct {
	tokenFile, callersFile, metricsTokenFile string
	oauthIssuer, oauthAudience, publicURL    string
	requiredScopes                           []string
	builtin, noDocuments, noAuth, passRoots  bool
}

func (o *admissionOptions) admissionFlags() []cli.Flag {
	return group("Callers",
		text(&o.tokenFile, "token-file", "`FILE` require one of the bearer tokens in this file (or set $MCPQ_PROXY_TOKEN)"),
		notEmpty(&o.callersFile, "callers", "`FILE` accept the callers in this file, each limited by its rule; see \"mcpq help caller\""),
		toggle(&o.builtin, "oauth-builtin", "let the callers in --callers log in with OAuth, on a page that the proxy serves"),
		toggle(&o.noDocuments, "oauth-no-documents", "with --oauth-builtin, make clients register dynamically; use this if the proxy cannot fetch their metadata documents"),
		text(&o.oauthIssuer, "oauth-issuer", "`URL` require a JWT from this authorization server"),
		notEmpty(&o.oauthAudience, "oauth-audience", "`AUD` the audience that JWTs must have (default: --public-url)"),
		repeated(&o.requiredScopes, "require-scope", "`SCOPE` require this scope in the JWT"),
		text(&o.publicURL, "public-url", "`URL` the URL at which clients reach /mcp, which is also the audience of their tokens"),
		toggle(&o.passRoots, "pass-roots", "forward the callers' roots to the server, which may then give them access to other folders"),
		toggle(&o.noAuth, "no-auth", "allow listening on an address other than loopback without authentication"),
		notEmpty(&o.metricsTokenFile, "metrics-token-file", "`FILE` let the bearer tokens in this file read /metrics, and nothing else"),
	)
}

// setAdmission configures how callers are authenticated, based on the flags and on the address that the proxy listens on.
func (o *proxyOptions) setAdmission(ctx context.Context, e *env, s *target.Plan, listening net.Addr, address string) (err error) {
	public, err := o.public(address)
	if err != nil {
		return err
	}
	var gate admit.Authenticator
	if err := o.readFiles(ctx, e, &gate); err != nil {
		return err
	}
	tcp, isTCP := listening.(*net.TCPAddr)
	if err := o.checkAdmission(gate, public, isTCP && tcp.IP.IsLoopback()); err != nil {
		return err
	}
	switch {
	case o.oauthIssuer != "":
		err = o.useVerifier(ctx, s, public, &gate)
	case o.builtin:
		err = o.useBuiltin(ctx, e, public, &gate)
	case gate == admit.Authenticator{} && isTCP && !tcp.IP.IsLoopback() && !o.noAuth:
		err = fault.Usage.Errorf("%s is open to the network; set MCPQ_PROXY_TOKEN, --token-file or --oauth-issuer, or pass --no-auth", o.listen)
	case gate == admit.Authenticator{} && !o.noAuth && (e.line.values("token-file") != nil || e.line.values("oauth-issuer") != nil):
		e.streams.Warn("--token-file or --oauth-issuer is empty, so no token is asked of anybody")
	case gate == admit.Authenticator{} && !o.noAuth && o.publicURL != "" && !weburl.IsLoopback(public.Hostname()):
		e.streams.Warn("whoever reaches --public-url is let in; set --callers or --token-file, or pass --no-auth")
	}
	if gate != (admit.Authenticator{}) {
		o.http.Identify = gate.Identify
	}
	if o.oauthIssuer == "" && gate.Roster.HasRulesForJWTs() {
		e.streams.Warn(o.callersFile + " has rules for JWTs, which let nobody in without --oauth-issuer")
	}
	return err
}

// public returns the URL at which clients reach the proxy.
func (o *proxyOptions) public(address string) (*url.URL, error) {
	public, err := url.Parse(cmp.Or(o.publicURL, address))
	if o.publicURL == "" {
		return public, nil // A Unix socket's address may not parse as a URL, and is then not used as one.
	}
	if err != nil || !target.IsURL(o.publicURL) {
		return nil, fault.Usage.Errorf("--public-url must be an http or https URL")
	}
	public.Path = cmp.Or(strings.TrimSuffix(public.Path, "/"), proxy.Path)
	o.http.AllowHosts, o.http.PublicURL = append(o.http.AllowHosts, public.Hostname()), public.String()
	return public, nil
}

func (o *proxyOptions) readFiles(ctx context.Context, e *env, gate *admit.Authenticator) (err error) {
	secrets, log := &e.streams.Secrets, e.streams
	if token := strings.TrimSpace(os.Getenv("MCPQ_PROXY_TOKEN")); o.tokenFile == "" && token != "" {
		secrets.Add(token)
		gate.Tokens = admit.OneToken(token)
	}
	if o.tokenFile != "" {
		if gate.Tokens, err = admit.FollowTokens(ctx, o.tokenFile, secrets, log); err != nil {
			return fault.Usage.Errorf("--token-file: %w", err)
		}
	}
	if o.callersFile != "" {
		if gate.Roster, err = admit.FollowRoster(ctx, o.callersFile, log); errors.Is(err, fs.ErrNotExist) {
			return fault.Usage.Errorf(`--callers: there is no %s; make it with "mcpq caller add"`, o.callersFile)
		} else if err != nil {
			return fault.Usage.Errorf("--callers: %w", err)
		}
	}
	if o.metricsTokenFile != "" {
		scrapers, err := admit.FollowTokens(ctx, o.metricsTokenFile, secrets, log)
		if err != nil {
			return fault.Usage.Errorf("--metrics-token-file: %w", err)
		}
		o.http.IsScraper = scrapers.Admits
	}
	return nil
}

func (o *admissionOptions) checkAdmission(gate admit.Authenticator, public *url.URL, onLoopback bool) error {
	switch hasIssuer, needsURL := o.oauthIssuer != "", o.publicURL == "" && !onLoopback; {
	case hasIssuer && gate.Tokens != nil:
		return fault.Usage.Errorf("--oauth-issuer cannot be combined with a bearer token")
	case hasIssuer && o.builtin:
		return fault.Usage.Errorf("a server has one issuer; choose --oauth-issuer or --oauth-builtin")
	case !hasIssuer && o.requiredScopes != nil:
		return fault.Usage.Errorf("--require-scope needs --oauth-issuer")
	case !hasIssuer && o.oauthAudience != "":
		return fault.Usage.Errorf("--oauth-audience needs --oauth-issuer")
	case hasIssuer && needsURL:
		return fault.Usage.Errorf("--oauth-issuer needs --public-url here, since that is the audience of the tokens")
	case o.builtin && gate.Roster == nil:
		return fault.Usage.Errorf(`--oauth-builtin needs --callers, since it is callers who log in; make that file with "mcpq caller add"`)
	case o.builtin && (needsURL || !weburl.IsSecure(public)):
		return fault.Usage.Errorf("--oauth-builtin needs an https --public-url, except on loopback, since tokens are typed into its page")
	default:
		return nil
	}
}

func (o *proxyOptions) useVerifier(ctx context.Context, s *target.Plan, public *url.URL, gate *admit.Authenticator) error {
	transport, err := s.HTTPTransport()
	if err != nil {
		return err
	}
	gate.Verifier, err = auth.NewVerifier(ctx, auth.VerifierOptions{
		Issuer: o.oauthIssuer, Resource: public, Audience: o.oauthAudience, Scopes: o.requiredScopes,
		Transport: transport, AllowHTTP: s.AllowHTTP, NameSetting: verifierFlagFor,
	})
	if err == nil {
		o.http.Public = gate.Verifier.Metadata()
	}
	return err
}

func (o *proxyOptions) useBuiltin(ctx context.Context, e *env, public *url.URL, gate *admit.Authenticator) error {
	state, err := home.State()
	if err != nil {
		return err
	}
	gate.Builtin, err = issuer.New(ctx, issuer.Options{
		NoDocuments: o.noDocuments, Resource: public, Accounts: gate.Roster, Dir: filepath.Join(state, "issuer"), Warn: e.streams.Warn, Notef: e.streams.Notef,
	})
	if err == nil {
		o.http.Open = gate.Builtin.Handlers()
	}
	return err
}
