package commands

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"mcpq/internal/client"
	"mcpq/internal/store/recording"
	"mcpq/internal/target"
	"mcpq/internal/wire/rawjson"

	"github.com/urfave/cli/v2"

	"mcpq/auth"
	"mcpq/internal/base/units"
	"mcpq/internal/system/trace"
	"mcpq/man"
	"mcpq/mcpconn"
)

const (
	defaultLoginTimeout = 5 * time.Minute

	// noLimit stands for a timeout of 0. A real zero would mean "not set", and would not override the config entry's timeout.
	noLimit = 100 * 365 * 24 * time.Hour
)

// connectOptions are the flags of every command that takes a SERVER. Once they
// are parsed they are only read, so many goroutines may open servers with them.
type connectOptions struct {
	target.Overrides
	configFile string

	verbose               bool
	traceFile, recordFile string
	// files holds traceFile and recordFile, which are opened once and shared by all servers.
	files struct {
		once   sync.Once
		trace  *trace.File
		record *recording.Writer
		err    error
	}

	// strict and strays are as in client.Options.
	strict bool
	strays client.Strays
	// hidden records the items that pins hide. All the servers that are opened share it.
	hidden target.Hidden
	// many, if set, is a resolver that has already read the config files. Commands that use many servers set it.
	many *target.Resolver
	// These fields, within and offline are passed to the target.Opener fields of the same names.
	forHosts, live, withoutRules, withoutPins bool
	within                                    []string
	offline                                   func()
	// isSession is set in a session's own process.
	isSession bool
	// direct makes the command connect to the server itself, even if its entry has a keep setting.
	direct bool
	// sessionsRoots is set in a session's process to that session's roots. Group members that are kept servers get the same roots.
	sessionsRoots rawjson.Value

	forceLogin, noLogin, noBrowser bool
	loginTimeout                   time.Duration
}

func (o *connectOptions) connectFlags(e *env) []cli.Flag {
	return slices.Concat(o.connectionFlags(e), o.sandboxFlags(), o.loginFlags())
}

func (o *connectOptions) connectionFlags(e *env) []cli.Flag {
	s := &o.Settings
	return group(man.ConnectionFlags,
		repeated(&s.Headers, "header,H", "`HEADER` send an HTTP header, given as 'Name: value'; ${VAR} and ${secret:NAME} in the value are expanded"),
		repeated(&o.HeaderFiles, "header-file", "`FILE` send the HTTP headers in this file, one per line"),
		notEmpty(&s.HeaderCommand.Line, "header-command", "`COMMAND` send the HTTP headers that this shell command prints; it is run again after a 401"),
		repeated(&s.Env, "env", "`K=V` set an environment variable for a stdio server; V is expanded as in --header, and K alone passes on the current value"),
		files(&s.EnvFiles, "env-file", "`FILE` load a stdio server's environment variables from this .env file"),
		toggle(&s.CleanEnv, "clean-env", "give a stdio server only basic environment variables such as PATH, and those that you set for it"),
		file(&s.Dir, "cwd", "`DIR` start a stdio server in this folder"),
		configFlag(&o.configFile),
		choice(&s.Transport, "transport", "the transport to use for a URL", "auto", "http", "sse"),
		choice(&s.Protocol, "protocol", "the protocol revision or era to use", mcpconn.Protocols()...),
		parsedInto(&s.ConnectTimeout, "connect-timeout", "`TIME` time limit for starting the server and completing the handshake (default 60s)", parseTimeout),
		parsedInto(&s.Timeout, "timeout", "`TIME` time limit for the work after connecting (default none)", parseTimeout),
		size(&s.MaxMessage, "max-message", "maximum size of a message to accept (default 64MiB)"),
		keepFlag(&s.Keep),
		parsedInto(&s.Pins, "pin", "`FILE` hide and refuse any tool or prompt that differs from this snapshot", func(value string) ([]string, error) {
			path, err := filepath.Abs(value)
			return []string{path}, err
		}),
		number(&s.MaxName, "max-name", "maximum length of the names that a group offers (default 64)"),
		file(&s.CACert, "cacert", "`FILE` also trust these CA certificates"),
		file(&s.Cert, "cert", "`FILE` present this client certificate"),
		file(&s.CertKey, "key", "`FILE` the private key for --cert"),
		toggle(&s.AllowHTTP, "allow-http", "allow sending credentials over plain HTTP to addresses other than loopback"),
		toggle(&o.verbose, "verbose,v", "show the server's stderr and logs, and HTTP headers"),
		text(&o.traceFile, "trace", "`FILE` write every message to this file as JSON Lines, with credentials redacted"),
		text(&o.recordFile, "record", "`FILE` append requests and responses to this file, with credentials redacted, for use as replay:FILE"),
		toggle(&e.streams.Quiet, "quiet", "hide warnings and progress"),
	)
}

// clientFlags is connectFlags for a command that makes its requests and exits. Its --timeout defaults to $MCPQ_TIMEOUT.
func (o *connectOptions) clientFlags(e *env) []cli.Flag {
	flags := o.connectFlags(e)
	fromEnvironment(findFlag(flags, "--timeout"), "MCPQ_TIMEOUT")
	return flags
}

func configFlag(into *string) cli.Flag {
	*into = os.Getenv("MCPQ_CONFIG")
	return text(into, "config", "`FILE` use only this config file (default $MCPQ_CONFIG)")
}

func parseTimeout(value string) (time.Duration, error) {
	d, err := units.ParseDuration(value)
	if d == 0 {
		d = noLimit
	}
	return d, err
}

func (o *connectOptions) loginFlags() []cli.Flag {
	s := &o.Login
	o.loginTimeout = defaultLoginTimeout
	return group(man.LoginFlags,
		toggle(&o.forceLogin, "login", "start a browser login if one is needed, even without a terminal"),
		toggle(&o.noLogin, "no-login", "never start a browser login"),
		toggle(&o.noBrowser, "no-browser", "print the login URL instead of opening a browser, and accept the redirect URL pasted back"),
		duration(&o.loginTimeout, "login-timeout", "how long to wait for the user to log in"),
		text(&s.Profile, "profile", "`NAME` use a separate, named login, to have several for one server"),
		choice(&s.Store, "store", "where to store the login", auth.StoreFile, auth.StoreKeyring),
		choice(&s.Grant, "grant", "the OAuth grant to use", auth.Grants()...),
		repeated(&s.Scopes, "scope", "`SCOPES` the OAuth scopes to request, separated by spaces"),
		text(&s.ClientID, "client-id", "`ID` the ID of an OAuth client that is already registered"),
		file(&s.ClientSecretFile, "client-secret-file", "`FILE` read the client secret from this file (or set $MCPQ_CLIENT_SECRET)"),
		file(&s.ClientKeyFile, "client-key", "`FILE` the client's private key, as PEM or JWK, for private_key_jwt"),
		text(&s.ClientKeyID, "client-key-id", "`ID` the key ID (kid) of --client-key"),
		text(&s.ClientAssertionAudience, "client-assertion-audience", "`URL` the audience (aud) of the JWT signed with --client-key; \"endpoint\" means the token endpoint (default: the issuer)"),
		text(&s.ClientMetadataURL, "client-metadata-url", "`URL` the URL of the client's metadata document"),
		choice(&s.Registration, "registration", "how to register the client: with a metadata document (cimd) or dynamically (dcr)", auth.Auto, auth.RegisterCIMD, auth.RegisterDCR),
		text(&s.RedirectURI, "redirect-uri", "`URL` the URL that the browser is redirected to after the login"),
		text(&s.Resource, "resource", "`URI` send exactly this value as the OAuth resource parameter"),
		toggle(&s.NoResource, "no-resource", "omit the OAuth resource parameter"),
		text(&s.Issuer, "issuer", "`URL` the authorization server to expect"),
		text(&s.TokenEndpoint, "token-endpoint", "`URL` use this token endpoint and skip discovery, for grants that need no browser"),
		repeated(&s.AuthorizeParams, "authorize-param", "`K=V` add a parameter to the authorization request"),
		text(&s.Audience, "audience", "`NAME` the audience to request for the token"),
		choice(&s.DPoP, "dpop", "when to bind tokens to a key with DPoP; auto does so if the server asks", auth.Auto, auth.Always, auth.Never),
		file(&s.AssertionFile, "assertion-file", "`FILE` the JWT for --grant jwt-bearer"),
		file(&s.SubjectTokenFile, "subject-token-file", "`FILE` the token to exchange, or the ID token for --grant enterprise"),
		text(&s.SubjectTokenType, "subject-token-type", "`TYPE` the type of the subject token, as a short name such as jwt or as a URN"),
		file(&s.ActorTokenFile, "actor-token-file", "`FILE` the token of the party that acts on behalf of the subject"),
		text(&s.ActorTokenType, "actor-token-type", "`TYPE` the type of the actor token"),
		text(&s.IDPIssuer, "idp-issuer", "`URL` the identity provider, for --grant enterprise"),
		text(&s.IDPTokenEndpoint, "idp-token-endpoint", "`URL` use this token endpoint of the identity provider, and skip discovery"),
		text(&s.IDPClientID, "idp-client-id", "`ID` the client ID at the identity provider"),
		file(&s.IDPClientSecretFile, "idp-client-secret-file", "`FILE` read the secret for --idp-client-id from this file"),
	)
}
