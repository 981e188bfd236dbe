package target

import (
	"context"
	"slices"
	"time"

	"mcpq/auth"
	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/servers/demo"
	"mcpq/internal/servers/script"
	"mcpq/internal/store/background"
	"mcpq/internal/store/recording"
	"mcpq/internal/store/vault"
	"mcpq/internal/system/trace"
	"mcpq/internal/wire/mcp"
	"mcpq/mcpconn"
	"mcpq/output"
	"mcpq/proxy"
)

// An Opener opens plans as routes. It holds the settings that all the servers of one run share.
type Opener struct {
	// Version is mcpq's version.
	Version string
	// Streams receives warnings, and records the credentials to redact.
	Streams *output.Streams
	Vault   *vault.Vault
	Verbose bool
	// ShowHTTP writes the first line and the headers of each HTTP request and response to Streams.
	ShowHTTP bool
	// Trace and Record are optional.
	Record      *recording.Writer
	Trace       *trace.File
	NameSetting func(field string) string
	// OnStray, if set, is called with any output of a server that is not a protocol message.
	OnStray func(text []byte)
	Login   LoginOptions
	// ForHosts is set if the servers are offered to the hosts of a bridge.
	ForHosts bool
	// StopsServersQuickly is set if someone is waiting for this process to exit, as with a single call, so servers are stopped quickly. A bridge or a
	// session gives them more time.
	StopsServersQuickly bool
	// Live makes groups ask their members instead of using cached lists.
	Live bool
	// WithoutRules ignores the rules and pins of a server's own entry. WithoutPins ignores only the pins.
	WithoutRules, WithoutPins bool
	// Within has the keys of the groups that have started this process.
	Within []string
	// Keeping, if set, allows servers to be kept running between commands.
	Keeping Keeping
	// Offline, if set, is called instead of connecting to a server whose lists can be cached. See Route.MayConnect.
	Offline func()
	// Hidden records the items that pins have hidden. ConfigFile goes into the command that a pin's warning suggests.
	Hidden     *Hidden
	ConfigFile string

	// isForMember is set in the Opener for a group's members. sessions then names the sessions through which the group is reached.
	isForMember bool
	sessions    []string
}

// LoginOptions say whether and how a person may be asked to log in.
type LoginOptions struct {
	Interactive, NoBrowser bool
	Timeout                time.Duration
	// Paste, if set, reads the redirect URL that the user pastes from a browser on another machine.
	Paste func(context.Context) (string, error)
	// Command returns the command line that logs in to the server with a SERVER word.
	Command func(word string) string
}

// A Route is a server that is ready to connect to. Whoever opens a route must close it, after closing its connections.
type Route struct {
	// Plan is the server as the user named it. For a session, source provides the plan of the server inside the session.
	*Plan
	Target  mcpconn.Target
	Options mcpconn.Options
	// Auth is nil unless the server uses HTTP and the user has set no Authorization header. If the URL contains a secret,
	// call PrepareLogin first.
	Auth *auth.Client
	// Session is the background session that holds the server, once that is known.
	Session *background.Record

	opener *Opener
	source planSource
	// planner is nil for a group member. keeper is nil unless the server is kept.
	planner *Planner
	keeper  *keeper
	// names are the SERVER words that led to the server. sessions are the names of the sessions on that path.
	names, sessions []string
	// extras are the flags that those sessions were started with.
	extras  Extras
	closers []func()
	web     *webServer
}

// Open returns the route for a plan. It starts no process and connects to no server, but it does fetch the plan of a session.
func (o *Opener) Open(ctx context.Context, p *Plan) (*Route, error) {
	planner, err := NewPlanner(p, o.Vault, o.Streams.Warn, o.Within)
	if err != nil {
		return nil, err
	}
	r, err := o.open(ctx, planner)
	if err == nil {
		r.planner = planner
	}
	return r, err
}

func (o *Opener) open(ctx context.Context, source planSource) (*Route, error) {
	named := *source.Current()
	r := &Route{Plan: &named, opener: o, source: source, names: []string{named.String()}, sessions: o.sessions, Options: mcpconn.Options{
		Protocol: mcpconn.Protocol(named.Protocol), ClientInfo: mcp.Implementation("mcpq", o.Version),
		ConnectTimeout: named.ConnectLimit(), MaxMessage: named.MaxMessage, NameSetting: o.NameSetting, Warn: o.Streams.Warn, OnStray: o.onStray(),
		WaitingForUser: o.Vault.WaitingForUser,
	}}
	if o.Verbose {
		r.Options.Verbose = o.Streams.Say
	}
	if o.Trace != nil {
		r.Options.Trace = o.Trace.Record
	}
	err := r.enterSessions(ctx)
	if err == nil {
		err = r.installGate(!o.Live && (named.Source != nil || named.IsSession()))
	}
	if err == nil {
		err = r.setTarget(r.source.Current())
	}
	if err == nil {
		err = r.addExtras()
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	if o.Record != nil {
		r.record(o.Record)
	}
	return r, nil
}

// setTarget sets the route's Target.
func (r *Route) setTarget(p *Plan) (err error) {
	if p.Held != nil {
		r.targetHeld(p.Held)
		return nil
	}
	if err := p.checkSandbox(r.opener.Streams.Warn); err != nil {
		return err
	}
	switch o := r.opener; p.Kind {
	case KindGroup:
		r.openGroup(p)
	case KindCommand:
		r.Target = o.commandOf(&p.Leaf)
	case KindURL:
		err = o.openURL(r)
	case KindReplay:
		err = o.openReplay(r, p.Path)
	case KindManifest:
		err = o.openScript(r, p.Path)
	default:
		server := demo.New(o.Version)
		r.serveLocally(server, server.Close)
	}
	if err == nil && p.IsKept() && r.opener.Keeping != nil {
		r.keep()
	}
	return err
}

func (o *Opener) commandOf(l *Leaf) mcpconn.Command {
	within := l.Within
	if within == nil {
		within = o.Within
	}
	return mcpconn.Command{
		Argv: l.Command, Env: withGroups(l.Env, within), Dir: l.Dir, Withheld: l.Withheld,
		Sandbox: l.Sandbox, Prepare: o.keysOf(l).fillCommand, StopsQuickly: o.StopsServersQuickly,
	}
}

// LoginID returns the id of a server's stored login, or "" if there is none.
func (o *Opener) LoginID(l Leaf) string {
	if l.Kind != KindURL {
		return ""
	}
	r, err := o.Open(context.Background(), &Plan{Leaf: l}) // Only opening a session can block, and this is none.
	if err != nil {                                        // Connecting will report the error.
		return ""
	}
	defer r.Close()
	if r.Auth == nil {
		return ""
	}
	return r.Auth.State().ID
}

// LogIn logs in to a server that has refused a session's connection because it needs a login.
func (o *Opener) LogIn(ctx context.Context, l Leaf) error {
	r, err := o.Open(ctx, &Plan{Leaf: l})
	if err != nil {
		return err
	}
	defer r.Close()
	if err := r.PrepareLogin(ctx); err != nil {
		return err
	}
	if r.Auth == nil {
		return fault.Auth.Errorf("%s has refused the credentials that it was given", r)
	}
	return r.Auth.Login(ctx)
}

// Close releases the route's resources. It stops a local server's work, and waits for any token refresh to finish.
func (r *Route) Close() {
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
}

func (r *Route) onClose(closer func()) { r.closers = append(r.closers, closer) }

func (o *Opener) openScript(r *Route, path string) error {
	server, err := script.Open(path, script.Options{
		Env: r.Env, Withheld: r.Withheld, Sandbox: r.Sandbox, Fill: o.keysOf(&r.Leaf).fillAll, Redact: o.Streams.Secrets.Redact, Warn: o.Streams.Warn,
	})
	if err == nil {
		r.serveLocally(server, server.Close)
	}
	return fault.Usage.Wrap(err)
}

// MissingPrograms returns an error for each program that the server's manifest names and that cannot be found. It returns nil for other servers.
func (l *Leaf) MissingPrograms() []error {
	if l.Kind == KindManifest {
		return script.MissingPrograms(l.Path, l.Env)
	}
	return nil
}

// serveLocally points the route at an in-process server. Those speak only the modern era, so a legacy client gets a bridge in between.
func (r *Route) serveLocally(server relay.Upstream, stop func()) {
	r.onClose(stop)
	if r.Target = relay.Target(r.Alias, server); r.Options.Protocol.IsLegacy() {
		r.Target = proxy.InProcess(proxy.Options{
			Target: r.Target, Conn: mcpconn.Options{MaxMessage: r.MaxMessage, NameSetting: r.Options.NameSetting},
		})
	}
}
