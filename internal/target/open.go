package target

import (
	"context"
	"net/http"
	"strings"
	"time"

	"mcpq/auth"
	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/relay/gate"
	"mcpq/internal/servers/demo"
	"mcpq/internal/servers/script"
	"mcpq/internal/store/background"
	"mcpq/internal/store/recording"
	"mcpq/internal/system/trace"
	"mcpq/internal/wire/mcp"
	"mcpq/mcpconn"
	"mcpq/output"
	"mcpq/proxy"
)

// An Opener has what all the servers of one run have in common.
type Opener struct {
	// Version is mcpq's own.
	Version string
	// Streams take warnings, and learn of credentials.
	Streams *output.Streams
	Verbose bool
	// Trace and Record are optional.
	Record      *recording.Writer
	Trace       *trace.File
	NameSetting func(field string) string
	Login       LoginOptions
	// ForHosts is set if the servers are offered to the hosts of a bridge.
	ForHosts bool
	// Live keeps groups from going by stored lists.
	Live bool
	// Within is the groups of which whatever is opened is a member, by their keys.
	Within []string
	// Keep, if set, lets servers be kept.
	Keep KeepFunc
	// Offline, if set, is called in place of connecting to a server whose lists can be stored. See Route.MayConnect.
	Offline func()
	// Hidden hears of what pins hold back, and ConfigFile is for their advice.
	Hidden     *Hidden
	ConfigFile string
}

// LoginOptions say whether and how a person may be asked to log in.
type LoginOptions struct {
	Interactive, NoBrowser bool
	Timeout                time.Duration
	// Paste, if set, reads the address to which a browser elsewhere was redirected.
	Paste func(context.Context) (string, error)
	// Command returns what to run in order to log in to a SERVER word.
	Command func(word string) string
}

// A Route is a server made ready to connect to. Whoever opened it closes it, after its connections.
type Route struct {
	*Plan
	Target  mcpconn.Target
	Options mcpconn.Options
	// Auth is nil unless the server is on the web and the user brings no Authorization.
	Auth *auth.Client

	// Session is the background session that the route leads to, once that is known.
	Session *background.Record

	opener *Opener
	// roster is set for a group, and keeper for a server that is kept.
	roster *roster
	keeper *keeper
	close  func()
}

// Open connects to nothing yet, and starts no process.
func (o *Opener) Open(s *Plan) (*Route, error) {
	r := &Route{Plan: s, opener: o, close: func() {}, Options: mcpconn.Options{
		Protocol: mcpconn.Protocol(s.Protocol), ClientInfo: mcp.Implementation("mcpq", o.Version),
		ConnectTimeout: s.ConnectLimit(), MaxMessage: s.MaxMessage, NameSetting: o.NameSetting, Warn: o.Streams.Warn,
	}}
	rules, err := o.rulesOf(r, s)
	if err != nil {
		return nil, err
	}
	r.Options.Intercept = gate.New(gate.Options{Names: []string{s.String()}, IsGroup: s.IsGroup(), Warn: func(line string) { o.Streams.Warn(s.String() + ": " + line) }}, rules).Intercept
	if o.Verbose {
		r.Options.Verbose = o.Streams.Say
	}
	if o.Trace != nil {
		r.Options.Trace = o.Trace.Record
	}
	switch path, isScript := strings.CutPrefix(s.Alias, ScriptPrefix); {
	case s.Command != nil:
		r.Target = mcpconn.Command{Argv: s.Command, Env: o.withGroups(s.Env), Dir: s.Dir}
	case s.IsGroup():
		err = o.openGroup(r)
	case s.URL != "":
		err = o.openURL(r)
	case s.IsSession():
		err = o.openSession(r)
	case strings.HasPrefix(s.Alias, ReplayPrefix):
		err = o.openReplay(r, strings.TrimPrefix(s.Alias, ReplayPrefix))
	case isScript:
		err = o.openScript(r, path)
	default:
		server := demo.New(o.Version)
		r.serveLocally(server, server.Close)
	}
	if err != nil {
		return nil, err
	}
	if s.IsKept() && o.Keep != nil {
		r.keep()
	}
	if o.Record != nil {
		r.record(o.Record)
	}
	return r, nil
}

// LoginID returns what tells a server's stored login from any other, or nothing.
func (o *Opener) LoginID(s *Plan) string {
	if s.URL == "" {
		return ""
	}
	r, err := o.Open(s)
	if err != nil || r.Auth == nil { // Connecting will say what is wrong.
		return ""
	}
	defer r.Close()
	return r.Auth.State().ID
}

// LogIn logs in to a server that has refused a session for want of that.
func (o *Opener) LogIn(ctx context.Context, s *Plan) error {
	r, err := o.Open(s)
	if err != nil {
		return err
	}
	defer r.Close()
	if r.Auth == nil {
		return fault.Auth.Errorf("%s has refused the credentials that it was given", s)
	}
	return r.Auth.Login(ctx)
}

// Close stops a local server's work, and waits for a login that is being renewed.
func (r *Route) Close() { r.close() }

func (o *Opener) openURL(r *Route) error {
	transport, err := r.HTTPTransport()
	if err != nil {
		return err
	}
	address, socket, _ := r.address() // Resolve has checked it.
	name := ""
	if socket != "" {
		name, transport = SocketPrefix+socket+"#"+address.Path, socketTransport(socket)
	}
	endpoint := mcpconn.Endpoint{
		Name: name, URL: address, Transport: mcpconn.Transport(r.Transport), Header: http.Header{}, RoundTripper: transport, NoCookies: r.Network.NoCookies,
	}
	for _, header := range r.Headers {
		name, value, _ := strings.Cut(header, ": ")
		endpoint.Header.Add(name, value)
	}
	if endpoint.Header.Get("User-Agent") == "" {
		endpoint.Header.Set("User-Agent", "mcpq/"+o.Version)
	}
	if endpoint.Header.Get("Authorization") == "" && address.User == nil && socket == "" {
		r.Auth = auth.NewClient(auth.Options{
			Settings: r.Login, Server: address, Header: endpoint.Header, Transport: transport,
			AllowHTTP: r.AllowHTTP, ForgetSecret: r.SecretIsConfigs, Secrets: &o.Streams.Secrets, Say: o.Streams.Say,
			Interactive: o.Login.Interactive, NoBrowser: o.Login.NoBrowser, Timeout: o.Login.Timeout, PasteContext: o.Login.Paste,
			LoginCommand: o.Login.Command(r.Word), NameSetting: o.NameSetting,
		})
		endpoint.RoundTripper, r.Options.WaitingForUser = r.Auth, r.Auth.WaitingForUser
	}
	r.Target, r.close = endpoint, func() {
		if r.Auth != nil {
			r.Auth.Close()
		}
		transport.CloseIdleConnections()
	}
	return nil
}

func (o *Opener) openScript(r *Route, path string) error {
	server, err := script.Open(path, r.Env, o.Streams.Warn)
	if err == nil {
		r.serveLocally(server, server.Close)
	}
	return fault.Usage.Wrap(err)
}

// MissingPrograms returns an error for each that the server's manifest names in vain, if it has one.
func (s *Plan) MissingPrograms() []error {
	if path, isScript := strings.CutPrefix(s.Alias, ScriptPrefix); isScript {
		return script.MissingPrograms(path, s.Env)
	}
	return nil
}

// serveLocally puts a bridge in between for the legacy era, which no local server speaks.
func (r *Route) serveLocally(server relay.Upstream, stop func()) {
	if r.Target, r.close = relay.Target(r.Alias, server), stop; r.Options.Protocol.IsLegacy() {
		r.Target = proxy.InProcess(proxy.Options{
			Target: r.Target, Conn: mcpconn.Options{MaxMessage: r.MaxMessage, NameSetting: r.Options.NameSetting},
		})
	}
}
