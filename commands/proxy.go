package commands

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"mcpq/auth"
	"mcpq/internal/base/fault"
	"mcpq/internal/system/textfile"
	"mcpq/proxy"
)

type proxyOptions struct {
	bridgeOptions
	http                   proxy.HTTPOptions
	listen                 string
	shared, noAuth         bool
	tokenFile              string
	tlsCert, tlsKey        string
	oauthIssuer, publicURL string
	requiredScopes         []string
}

func (a *app) proxyCommand() *cli.Command {
	o := proxyOptions{listen: "127.0.0.1:8765", http: proxy.HTTPOptions{Limits: proxy.DefaultLimits()}}
	return &cli.Command{
		Usage: "offer any server over HTTP", ArgsUsage: "SERVER",
		UsageText: `mcpq proxy -- npx -y @modelcontextprotocol/server-memory
mcpq proxy script:tools.json --listen 0.0.0.0:8765 --token-file tokens.txt --allow-host tools.example.com`,
		Description: "Prints its URL when it is ready. /mcp serves hosts of both eras, and /sse those of 2024; " +
			"there are /healthz and /metrics too. SIGTERM lets requests finish. --timeout is for each request.",
		Flags:  slices.Concat(o.listenFlags(), o.flags(), o.limitFlags(), a.connectFlags(&o.connectOptions)),
		Action: action(&o, a.proxy),
	}
}

func (o *proxyOptions) listenFlags() []cli.Flag {
	return group("Listening",
		text(&o.listen, "listen", "`ADDRESS` HOST:PORT, where port 0 picks one, or unix:PATH (127.0.0.1:8765)"),
		toggle(&o.shared, "shared", "put legacy sessions on one server, not one each"),
		repeated(&o.http.AllowOrigins, "allow-origin", "`ORIGIN` let this web origin in, with CORS"),
		repeated(&o.http.AllowHosts, "allow-host", "`HOST` answer to this name too"),
		text(&o.tokenFile, "token-file", "`FILE` require one of these bearer tokens (or $MCPQ_PROXY_TOKEN)"),
		text(&o.oauthIssuer, "oauth-issuer", "`URL` require a JWT from this authorization server"),
		text(&o.publicURL, "public-url", "`URL` where clients reach /mcp; the audience of their tokens"),
		repeated(&o.requiredScopes, "require-scope", "`SCOPE` require this scope in the JWT"),
		toggle(&o.noAuth, "no-auth", "listen beyond loopback without any of those"),
		text(&o.tlsCert, "tls-cert", "`FILE` serve HTTPS with this certificate"),
		text(&o.tlsKey, "tls-key", "`FILE` its key"),
	)
}

func (o *proxyOptions) limitFlags() []cli.Flag {
	limits := &o.http.Limits
	limits.Body = 0
	return group("Limits",
		size(&limits.Body, "max-body", "the largest request (as --max-message)"),
		size(&limits.Memory, "max-memory", "requests and unread answers held at once (256MiB, or twice --max-body)"),
		number(&limits.Sessions, "max-sessions", "legacy sessions; an idle one of whoever holds the most makes room"),
		number(&limits.Starting, "max-starting", "sessions starting at once"),
		number(&limits.InFlight, "max-in-flight", "requests at once"),
		number(&limits.InFlightPerSession, "max-session-in-flight", "requests at once in one session"),
		duration(&limits.Idle, "idle", "end a session that is unused for this long; 0 never does"),
		duration(&limits.Lifetime, "lifetime", "end a session that is this old; 0 never does"),
		duration(&limits.Drain, "drain", "how long requests may run on after SIGTERM"),
	)
}

func (a *app) proxy(ctx context.Context, o *proxyOptions, words []string) error {
	opts, s, err := a.proxiedServer(o, words)
	if err != nil {
		return err
	}
	listener, address, err := o.open()
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := a.guard(ctx, o, s, listener.Addr(), address); err != nil {
		return err
	}
	a.allowWindDown(o.http.Drain)
	o.http.Body = cmp.Or(o.http.Body, s.MaxMessage)
	server := proxy.NewServer(opts, o.http)
	a.atExit(server.Close)
	if err := a.print(address + "\n"); err != nil {
		return err
	}
	opts.Log.Info("serving", "server", s.String(), "url", address)
	return server.Serve(ctx, listener)
}

func (a *app) proxiedServer(o *proxyOptions, words []string) (opts proxy.Options, s *server, err error) {
	word, _, err := a.splitServer(words, 0, 0)
	if err == nil {
		s, err = a.resolve(&o.connectOptions, word)
	}
	if err != nil {
		return opts, nil, err
	}
	// The server starts only with the first client, by when nobody is watching.
	if s.Command != nil && (s.Dir == "" || filepath.Base(s.Command[0]) == s.Command[0]) {
		if _, err := exec.LookPath(s.Command[0]); err != nil {
			return opts, nil, fault.Connection.Errorf("cannot start %q: %w", s.Command[0], errors.Unwrap(err))
		}
	}
	if opts, err = a.relayOptions(&o.bridgeOptions, s, a.mayLogIn(&o.connectOptions)); o.shared {
		opts.Sharing = proxy.ShareByEra
	}
	return opts, s, err
}

// open listens, and returns the address to give to clients.
func (o *proxyOptions) open() (listener net.Listener, address string, err error) {
	scheme := "http"
	if o.tlsCert != "" || o.tlsKey != "" {
		pair, err := tls.LoadX509KeyPair(o.tlsCert, cmp.Or(o.tlsKey, o.tlsCert))
		if err != nil {
			return nil, "", fault.Usage.Errorf("--tls-cert and --tls-key: %w", err)
		}
		scheme, o.http.TLS = "https", &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	if path, isSocket := strings.CutPrefix(o.listen, "unix:"); isSocket {
		listener, err = listenOnSocket(path)
		address = o.listen
	} else if listener, err = net.Listen("tcp", o.hostPort()); err == nil {
		address = scheme + "://" + listener.Addr().String() + proxy.Path
	}
	if err != nil {
		return nil, "", fault.Usage.Errorf("%w; choose another --listen", err)
	}
	return listener, address, nil
}

// hostPort takes a bare port to be on loopback.
func (o *proxyOptions) hostPort() string {
	if host, _, err := net.SplitHostPort(o.listen); err == nil && host != "" {
		o.http.AllowHosts = append(o.http.AllowHosts, host)
	}
	if !strings.Contains(o.listen, ":") {
		return "127.0.0.1:" + o.listen
	}
	return o.listen
}

// listenOnSocket replaces a socket that nobody listens on any more.
func listenOnSocket(path string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSocket != 0 {
		if conn, err := net.Dial("unix", path); err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // Listen says so if it is still there
		}
	}
	listener, err := net.Listen("unix", path)
	if err == nil {
		err = os.Chmod(path, 0o600)
	}
	return listener, err
}

func (a *app) guard(ctx context.Context, o *proxyOptions, s *server, listening net.Addr, address string) error {
	public, err := url.Parse(cmp.Or(o.publicURL, address))
	if o.publicURL != "" && (err != nil || !isURL(o.publicURL)) {
		return fault.Usage.Errorf("--public-url must be an http or https URL")
	}
	if o.publicURL != "" {
		o.http.AllowHosts = append(o.http.AllowHosts, public.Hostname())
		public.Path = cmp.Or(strings.TrimSuffix(public.Path, "/"), proxy.Path)
	}
	tokens, err := o.tokens()
	a.streams.Secrets.Add(tokens...)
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

func (o *proxyOptions) guardWithOAuth(ctx context.Context, s *server, public *url.URL) error {
	transport, err := s.httpTransport()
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
