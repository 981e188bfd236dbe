package commands

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"

	"mcpq/internal/target"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/card"
	"mcpq/proxy"
)

type proxyOptions struct {
	bridgeOptions
	admissionOptions
	http             proxy.HTTPOptions
	listen, cardFile string
	shared           bool
	tlsCert, tlsKey  string
}

func proxyCommand(e *env) *cli.Command {
	o := proxyOptions{listen: "127.0.0.1:8765", http: proxy.HTTPOptions{Limits: proxy.DefaultLimits()}}
	return &cli.Command{
		Usage: "offer any server over HTTP", ArgsUsage: "SERVER",
		UsageText: `mcpq proxy -- npx -y @modelcontextprotocol/server-memory
mcpq proxy script:tools.json --listen 0.0.0.0:8765 --token-file tokens.txt --allow-host tools.example.com
mcpq proxy group:crm,docs --callers team.json --oauth-builtin --public-url https://mcp.example.com/mcp`,
		Description: "Prints its URL when it is ready. /mcp serves hosts of both eras, and /sse those of 2024; " +
			"there are /healthz and /metrics too. SIGTERM lets requests finish. --timeout is for each request.",
		Flags:  slices.Concat(o.listenFlags(), o.admissionFlags(), o.faceFlags(), o.limitFlags(), o.connectFlags(e)),
		Action: action(e, &o, runProxy),
	}
}

func (o *proxyOptions) listenFlags() []cli.Flag {
	return group("Listening",
		text(&o.listen, "listen", "`ADDRESS` HOST:PORT, where port 0 picks one, or unix:PATH (127.0.0.1:8765)"),
		toggle(&o.shared, "shared", "put legacy sessions on one server, not one each; this also serves hosts that keep no session id"),
		repeated(&o.http.AllowOrigins, "allow-origin", "`ORIGIN` let this web origin in, with CORS"),
		repeated(&o.http.AllowHosts, "allow-host", "`HOST` answer to this name too"),
		text(&o.cardFile, "card", "`FILE` serve this server card, which is public"),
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

func runProxy(ctx context.Context, e *env, o *proxyOptions, words []string) error {
	s, err := o.resolveOnly(e, words)
	if err != nil {
		return err
	}
	// Check the command now. The server starts only when the first client connects, and by then nobody may be watching for errors.
	if err := s.CheckCommand(); err != nil {
		return err
	}
	return o.withRoute(ctx, e, s, o.mayLogIn(e), func(route *target.Route) error { return o.serve(ctx, e, route) })
}

func (o *proxyOptions) serve(ctx context.Context, e *env, route *target.Route) error {
	listener, address, err := o.open()
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := cmp.Or(o.setAdmission(ctx, e, route.Plan, listener.Addr(), address), o.readCard()); err != nil {
		return err
	}
	if route.TakesInEveryServer() {
		e.streams.Warn("group:all publishes, with your logins, every server that is added to any editor; name the members, as in group:crm,docs")
	}
	route.OfferAt(address, o.publicURL)
	opts, err := o.forFace(e, route)
	if err != nil {
		return err
	}
	if o.http.Body = cmp.Or(o.http.Body, route.MaxMessage); o.shared {
		opts.Sharing = proxy.ShareByEra
	}
	opts.PassRoots = o.passRoots
	server := proxy.NewServer(opts, o.http)
	defer e.shutdown.closer(server.Close)()
	e.shutdown.allow(o.http.Drain)
	if err := e.print(address + "\n"); err != nil {
		return err
	}
	opts.Log.Info("serving", "server", route.String(), "url", address)
	return server.Serve(ctx, listener)
}

func (o *proxyOptions) readCard() (err error) {
	if o.cardFile == "" {
		return nil
	}
	text, err := textfile.Read(o.cardFile)
	if err == nil {
		o.http.Card, err = textfile.JSON(text)
	}
	if err = cmp.Or(err, card.Check(o.http.Card)); err != nil {
		return fault.Usage.Errorf("--card: %w", err)
	}
	return nil
}

// open starts listening, and returns the address to give to clients.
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

// hostPort returns the TCP address to listen on. A bare port means loopback. A host named in --listen is added to the allowed hosts.
func (o *proxyOptions) hostPort() string {
	if host, _, err := net.SplitHostPort(o.listen); err == nil && host != "" {
		o.http.AllowHosts = append(o.http.AllowHosts, host)
	}
	if !strings.Contains(o.listen, ":") {
		return "127.0.0.1:" + o.listen
	}
	return o.listen
}

// listenOnSocket listens on a Unix socket. It first removes a stale socket file that has no listener.
func listenOnSocket(path string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSocket != 0 {
		if conn, err := net.Dial("unix", path); err == nil {
			_ = conn.Close() // Nothing was sent on it.
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // Listen fails if the file is still there.
		}
	}
	listener, err := net.Listen("unix", path)
	if err == nil {
		err = os.Chmod(path, 0o600)
	}
	return listener, err
}
