package commands

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"strings"

	"mcpq/internal/target"

	"mcpq/auth"
	"mcpq/internal/base/fault"
	"mcpq/internal/system/textfile"
	"mcpq/proxy"
)

// guard sets who may call, from the flags and from where the proxy listens.
func (o *proxyOptions) guard(ctx context.Context, e *env, s *target.Server, listening net.Addr, address string) error {
	public, err := url.Parse(cmp.Or(o.publicURL, address))
	if o.publicURL != "" && (err != nil || !target.IsURL(o.publicURL)) {
		return fault.Usage.Errorf("--public-url must be an http or https URL")
	}
	if o.publicURL != "" {
		o.http.AllowHosts = append(o.http.AllowHosts, public.Hostname())
		public.Path = cmp.Or(strings.TrimSuffix(public.Path, "/"), proxy.Path)
	}
	tokens, err := o.tokens()
	e.streams.Secrets.Add(tokens...)
	tcp, isTCP := listening.(*net.TCPAddr)
	switch isLocal := !isTCP || tcp.IP.IsLoopback(); {
	case err != nil:
		return err
	case tokens != nil && o.oauthIssuer != "":
		return fault.Usage.Errorf("--oauth-issuer cannot be combined with a bearer token")
	case o.oauthIssuer == "" && o.requiredScopes != nil:
		return fault.Usage.Errorf("--require-scope needs --oauth-issuer")
	case o.oauthIssuer != "" && o.publicURL == "" && (!isLocal || !isTCP):
		return fault.Usage.Errorf("--oauth-issuer needs --public-url here, since that is the audience of the tokens")
	case o.oauthIssuer != "":
		return o.guardWithOAuth(ctx, s, public)
	case tokens != nil:
		o.http.Guard = proxy.TokenGuard(tokens)
	case !isLocal && !o.noAuth:
		return fault.Usage.Errorf("%s is open to the network; set MCPQ_PROXY_TOKEN, --token-file or --oauth-issuer, or pass --no-auth", o.listen)
	}
	return nil
}

func (o *proxyOptions) tokens() (tokens []string, err error) {
	if token := strings.TrimSpace(os.Getenv("MCPQ_PROXY_TOKEN")); o.tokenFile == "" && token != "" {
		return []string{token}, nil
	}
	if o.tokenFile == "" {
		return nil, nil
	}
	if tokens, err = textfile.ReadLines(o.tokenFile); err == nil && tokens == nil {
		err = errors.New("it holds no token")
	}
	if err != nil {
		return nil, fault.Usage.Errorf("--token-file: %w", err)
	}
	return tokens, nil
}

func (o *proxyOptions) guardWithOAuth(ctx context.Context, s *target.Server, public *url.URL) error {
	transport, err := s.HTTPTransport()
	if err != nil {
		return err
	}
	verifier, err := auth.NewVerifier(ctx, auth.VerifierOptions{
		Issuer: o.oauthIssuer, Resource: public, Scopes: o.requiredScopes, Transport: transport, AllowHTTP: s.AllowHTTP, NameSetting: verifierFlagFor,
	})
	if err == nil {
		o.http.Identify, o.http.Public = verifier.Identify, verifier.Metadata()
	}
	return err
}
