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

// An Opener has what all the servers of one run have in common.
type Opener struct {
	// Version is mcpq's own.
	Version string
	// Streams take warnings, and learn of credentials.
	Streams *output.Streams
	Vault   *vault.Vault
	Verbose bool
	// ShowHTTP writes the first line and the headers of each HTTP request and response to Streams.
	ShowHTTP bool
	// Trace and Record are optional.
	Record      *recording.Writer
	Trace       *trace.File
	NameSetting func(field string) string
	// OnStray, if set, hears of text among any server's messages that is none.
	OnStray func(text []byte)
	Login   LoginOptions
	// ForHosts is set if the servers are offered to the hosts of a bridge.
	ForHosts bool
	// IsAwaited is set if someone waits for this process to exit, as for a call. A bridge or a session has no reason to hurry a server.
	IsAwaited bool
	// Live keeps groups from going by stored lists.
	Live bool
	// WithoutRules looks past the rules and pins of a server's own entry, and WithoutPins past its pins.
	WithoutRules, WithoutPins bool
	// Within has the keys of the groups that have started this process.
	Within []string
	// Keeping, if set, lets servers be kept.
	Keeping Keeping
	// Offline, if set, is called in place of connecting to a server whose lists can be stored. See Route.MayConnect.
	Offline func()
	// Hidden hears of what pins hold back, and ConfigFile is for their advice.
	Hidden     *Hidden
	ConfigFile string

	// isForMember is set in the Opener of a group's members, and sessions then names those that the group is reached through.
	isForMember bool
	sessions    []string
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
	// Plan is the server as it was named. For a session, source gives what that holds.
	*Plan
	Target  mcpconn.Target
	Options mcpconn.Options
	// Auth is nil unless the server is on the web and the user brings no Authorization. If its URL is a secret, see PrepareLogin.
	Auth *auth.Client
	// Session is the background session that holds the server, once that is known.
	Session *background.Record

	opener *Opener
	source planSource
	// planner is nil for a member, and keeper unless the server is kept.
	planner *Planner
	keeper  *keeper
	// names are the words that have led to the server, and sessions the names of the sessions among them.
	names, sessions []string
	// extras are what those sessions were started with.
	extras  Extras
	closers []func()
	web     *webServer
}

// Open starts no process, and connects to no server. It asks a session what that holds.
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
		err = r.lead(r.source.Current())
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

// lead sets the route's Target.
func (r *Route) lead(p *Plan) (err error) {
	if p.Held != nil {
		r.leadToHeld(p.Held)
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
		Sandbox: l.Sandbox, Prepare: o.keysOf(l).fillCommand, StopsQuickly: o.IsAwaited,
	}
}

// LoginID returns what tells a server's stored login from any other, or nothing.
func (o *Opener) LoginID(l Leaf) string {
	if l.Kind != KindURL {
		return ""
	}
	r, err := o.Open(context.Background(), &Plan{Leaf: l}) // Only a session, which this is not, would be waited for.
	if err != nil {                                        // Connecting will say what is wrong.
		return ""
	}
	defer r.Close()
	if r.Auth == nil {
		return ""
	}
	return r.Auth.State().ID
}

// LogIn logs in to a server that has refused a session for want of that.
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

// Close stops a local server's work, and waits for a login that is being renewed.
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

// MissingPrograms returns an error for each that the server's manifest names in vain, if it has one.
func (l *Leaf) MissingPrograms() []error {
	if l.Kind == KindManifest {
		return script.MissingPrograms(l.Path, l.Env)
	}
	return nil
}

// serveLocally puts a bridge in between for the legacy era, which no local server speaks.
func (r *Route) serveLocally(server relay.Upstream, stop func()) {
	r.onClose(stop)
	if r.Target = relay.Target(r.Alias, server); r.Options.Protocol.IsLegacy() {
		r.Target = proxy.InProcess(proxy.Options{
			Target: r.Target, Conn: mcpconn.Options{MaxMessage: r.MaxMessage, NameSetting: r.Options.NameSetting},
		})
	}
}
