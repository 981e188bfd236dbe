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
		Description: "Serves SERVER over HTTP, and prints the URL when it is ready. The endpoints are:\n\n" +
			"  /mcp      Streamable HTTP, for hosts of both protocol eras\n" +
			"  /sse      the HTTP+SSE transport of 2024\n" +
			"  /healthz  a health check\n" +
			"  /metrics  metrics\n\n" +
			`"Legacy" means the protocol revisions up to 2025-11-25, in which each host opens an MCP session. ` +
			"--timeout applies to each request. On SIGTERM, running requests are given time to finish.",
		Flags:  slices.Concat(o.listenFlags(), o.admissionFlags(), o.faceFlags(), o.limitFlags(), o.connectFlags(e)),
		Action: action(e, &o, runProxy),
	}
}

func (o *proxyOptions) listenFlags() []cli.Flag {
	return group("Listening",
		text(&o.listen, "listen", "`ADDRESS` listen on HOST:PORT or unix:PATH; port 0 picks a free port (default 127.0.0.1:8765)"),
		toggle(&o.shared, "shared", "use one server for all legacy sessions instead of one each; also needed for hosts that send no session ID"),
		repeated(&o.http.AllowOrigins, "allow-origin", "`ORIGIN` allow browser requests from this origin (CORS)"),
		repeated(&o.http.AllowHosts, "allow-host", "`HOST` also accept requests with this name in the Host header"),
		text(&o.cardFile, "card", "`FILE` publish this server card, which needs no authentication"),
		text(&o.tlsCert, "tls-cert", "`FILE` serve HTTPS with this certificate"),
		text(&o.tlsKey, "tls-key", "`FILE` the private key for --tls-cert"),
	)
}

func (o *proxyOptions) limitFlags() []cli.Flag {
	limits := &o.http.Limits
	limits.Body = 0
	return group("Limits",
		size(&limits.Body, "max-body", "maximum size of a request (default: the same as --max-message)"),
		size(&limits.Memory, "max-memory", "maximum total size of the requests and unread responses in memory (default 256MiB, or twice --max-body if that is more)"),
		number(&limits.Sessions, "max-sessions", "maximum number of legacy sessions; at the limit, the caller with the most loses an idle one"),
		number(&limits.Starting, "max-starting", "maximum number of sessions starting at once"),
		number(&limits.InFlight, "max-in-flight", "maximum number of concurrent requests"),
		number(&limits.InFlightPerSession, "max-session-in-flight", "maximum number of concurrent requests in one session"),
		duration(&limits.Idle, "idle", "end a session after it has been idle this long; 0 means never"),
		duration(&limits.Lifetime, "lifetime", "end a session when it is this old; 0 means never"),
		duration(&limits.Drain, "drain", "how long to let running requests finish after SIGTERM"),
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
