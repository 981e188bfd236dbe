package commands

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mcpq/auth"
	"mcpq/internal/base/fault"
	"mcpq/internal/servers/demo"
	"mcpq/internal/servers/local"
	"mcpq/internal/servers/script"
	"mcpq/internal/store/background"
	"mcpq/internal/system/trace"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/man"
	"mcpq/mcpconn"
	"mcpq/output"
	"mcpq/proxy"
)

// A route is a server made ready to connect to.
type route struct {
	*server
	target  mcpconn.Target
	options mcpconn.Options
	// login is nil unless the server is at a URL and the user brings no Authorization.
	login *auth.Client
}

// route starts nothing that outlives the command. Interactive allows a browser login.
func (a *app) route(o *connectOptions, s *server, interactive bool) (r *route, err error) {
	r = &route{server: s, options: mcpconn.Options{
		Protocol: mcpconn.Protocol(s.Protocol), ClientInfo: mcp.Implementation("mcpq", Version),
		ConnectTimeout: cmp.Or(s.ConnectTimeout, defaultConnectTimeout), MaxMessage: s.MaxMessage, NameSetting: flagFor, Warn: a.streams.Warn,
	}}
	if o.verbose {
		r.options.Verbose = a.streams.Say
	}
	if r.options.Trace, err = a.tracer(o.traceFile); err != nil {
		return nil, err
	}
	switch {
	case s.Command != nil:
		r.target = mcpconn.Command{Argv: s.Command, Env: s.Env, Dir: s.Dir}
	case s.URL != "":
		err = a.routeToURL(r, o, interactive && !o.noLogin)
	case s.isSession():
		err = a.routeToSession(r)
	default:
		err = a.routeToLocal(r)
	}
	return r, err
}

func (a *app) mayLogIn(o *connectOptions) bool { return o.forceLogin || a.streams.Interactive() }

func (a *app) routeToURL(r *route, o *connectOptions, interactive bool) error {
	transport, err := r.httpTransport()
	if err != nil {
		return err
	}
	address, _ := url.Parse(r.URL) // check has seen to it
	endpoint := mcpconn.Endpoint{
		URL: address, Transport: mcpconn.Transport(r.Transport), Header: http.Header{}, RoundTripper: transport, NoCookies: r.Network.NoCookies,
	}
	for _, header := range r.Headers {
		name, value, _ := strings.Cut(header, ": ")
		endpoint.Header.Add(name, value)
	}
	if endpoint.Header.Get("User-Agent") == "" {
		endpoint.Header.Set("User-Agent", "mcpq/"+Version)
	}
	if endpoint.Header.Get("Authorization") == "" && address.User == nil {
		r.login = auth.NewClient(a.loginOptions(r.server, o, auth.Options{
			Server: address, Header: endpoint.Header, Transport: transport, Interactive: interactive,
		}))
		a.atExit(r.login.Close)
		endpoint.RoundTripper, r.options.WaitingForUser = r.login, r.login.WaitingForUser
	}
	r.target = endpoint
	return nil
}

func (a *app) loginOptions(s *server, o *connectOptions, opts auth.Options) auth.Options {
	opts.Settings, opts.ForgetSecret, opts.AllowHTTP = s.Login, s.SecretIsConfigs, s.AllowHTTP
	opts.Secrets, opts.Say, opts.NoBrowser, opts.Timeout = &a.streams.Secrets, a.streams.Say, o.noBrowser, o.loginTimeout
	opts.LoginCommand, opts.NameSetting = a.loginCommandFor(s), flagFor
	// Stdin is not ours to read, unless the command is login or a person is at it.
	if isLogin, person := a.line.command().Name == "login", a.streams.Interactive(); isLogin && person || o.noBrowser && (isLogin || person) {
		opts.Paste = func() (string, error) { return a.streams.Ask("") }
	}
	return opts
}

// loginCommandFor repeats the flags that decide which login is used, and how it is reached.
func (a *app) loginCommandFor(s *server) string {
	words := []string{"mcpq", "login", s.Word} // whatever is secret in it is masked on the way out
	for _, flag := range a.line.flags {
		name, value, _ := strings.Cut(flag, "=")
		definition := findFlag(a.line.command().Flags, name)
		switch {
		case definition == nil, name == "--login", name == "--no-login":
		case man.Describe(definition).Heading != man.LoginFlags &&
			!slices.Contains([]string{"--config", "--header-file", "--cacert", "--cert", "--key", "--allow-http"}, name):
		case takesValue(definition):
			words = append(words, name, value)
		case value == "true":
			words = append(words, name)
		}
	}
	return output.ShellWords(words...)
}

func (a *app) routeToSession(r *route) error {
	name := strings.TrimPrefix(r.Alias, sessionPrefix)
	slot, err := background.Named(name)
	if err != nil {
		return err
	}
	record, err := slot.Running()
	if record == nil {
		return cmp.Or(err, fault.Connection.Errorf("session %q is not running; start it with: mcpq session start %s SERVER", name, name))
	}
	if slot.TakeRestart() {
		a.streams.Say("mcpq: warning: the server of session " + name + " was restarted, and has lost its state")
	}
	if r.Env != nil || r.Headers != nil {
		a.streams.Warn(`--env and --header do not reach a running session; give them to "mcpq session start"`)
	}
	// In the server's own era, nothing needs translating.
	if cmp.Or(r.options.Protocol, mcpconn.ProtocolAuto) == mcpconn.ProtocolAuto && mcp.IsLegacy(record.Protocol) {
		r.options.Protocol = mcpconn.ProtocolLegacy
	}
	r.target = mcpconn.Endpoint{
		Name: r.Alias, URL: &url.URL{Scheme: "http", Host: "localhost", Path: proxy.Path},
		Transport: mcpconn.TransportHTTP, RoundTripper: socketTransport(record.Socket), NoCookies: true,
	}
	return nil
}

func (a *app) routeToLocal(r *route) error {
	var srv *local.Server
	if path, isScript := strings.CutPrefix(r.Alias, scriptPrefix); isScript {
		ctx, stopWatching := context.WithCancel(context.Background())
		a.atExit(stopWatching)
		var err error
		if srv, err = script.Open(ctx, path, r.Env, a.streams.Warn); err != nil {
			return fault.Usage.Wrap(err)
		}
	} else {
		srv = local.NewServer(demo.Catalog(Version))
	}
	a.atExit(srv.Close)
	r.target = mcpconn.InProcess{Name: r.Alias, Serve: srv.Serve}
	if r.options.Protocol.IsLegacy() { // which only the relay speaks
		r.target = proxy.InProcess(proxy.Options{Target: r.target, Conn: mcpconn.Options{MaxMessage: r.MaxMessage, NameSetting: flagFor}})
	}
	return nil
}

// tracer opens the trace once, for however many servers.
func (a *app) tracer(path string) (func(sent bool, message rawjson.Value), error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case path == "":
		return nil, nil
	case a.trace != nil:
	case path == "-":
		a.trace = trace.New(a.streams.Err, &a.streams.Secrets, a.streams.Warn)
	default:
		file, err := trace.Open(path)
		if err != nil {
			return nil, fault.Usage.Errorf("--trace: %w", err)
		}
		a.trace = trace.New(file, &a.streams.Secrets, a.streams.Warn)
	}
	return a.trace.Record, nil
}
