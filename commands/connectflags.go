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
		repeated(&s.Headers, "header,H", "`HEADER` send 'Name: value'; ${VAR} and ${secret:NAME} in the value are expanded"),
		repeated(&o.HeaderFiles, "header-file", "`FILE` send the headers in a file, one a line"),
		notEmpty(&s.HeaderCommand.Line, "header-command", "`COMMAND` send the headers that this prints, and run it again after a 401"),
		repeated(&s.Env, "env", "`K=V` set a variable for a stdio server, expanded as in --header; K alone passes it on"),
		files(&s.EnvFiles, "env-file", "`FILE` set the variables in a .env file"),
		toggle(&s.CleanEnv, "clean-env", "give a stdio server only the basic variables, and those that are named"),
		file(&s.Dir, "cwd", "`DIR` start a stdio server in this folder"),
		configFlag(&o.configFile),
		choice(&s.Transport, "transport", "how to speak to a URL", "auto", "http", "sse"),
		choice(&s.Protocol, "protocol", "which revision to speak", mcpconn.Protocols()...),
		parsedInto(&s.ConnectTimeout, "connect-timeout", "`TIME` limit on starting and greeting the server (60s)", parseTimeout),
		parsedInto(&s.Timeout, "timeout", "`TIME` limit on the work itself (none)", parseTimeout),
		size(&s.MaxMessage, "max-message", "the largest message to accept (64MiB)"),
		keepFlag(&s.Keep),
		parsedInto(&s.Pins, "pin", "`FILE` hide and refuse any tool or prompt that is not as in this snapshot", func(value string) ([]string, error) {
			path, err := filepath.Abs(value)
			return []string{path}, err
		}),
		number(&s.MaxName, "max-name", "the longest name that a group offers (64)"),
		file(&s.CACert, "cacert", "`FILE` also trust these CA certificates"),
		file(&s.Cert, "cert", "`FILE` present this client certificate"),
		file(&s.CertKey, "key", "`FILE` the client certificate's key"),
		toggle(&s.AllowHTTP, "allow-http", "allow credentials over plain HTTP beyond loopback"),
		toggle(&o.verbose, "verbose,v", "show the server's stderr and logs, and HTTP headers"),
		text(&o.traceFile, "trace", "`FILE` write every message as JSON Lines, credentials redacted"),
		text(&o.recordFile, "record", "`FILE` append the exchanges, credentials redacted, for replay:FILE to answer from"),
		toggle(&e.streams.Quiet, "quiet", "show no warnings and no progress"),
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
	return text(into, "config", "`FILE` use this config file alone ($MCPQ_CONFIG)")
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
		toggle(&o.noBrowser, "no-browser", "print the address, and accept the pasted redirect"),
		duration(&o.loginTimeout, "login-timeout", "how long a person has to log in"),
		text(&s.Profile, "profile", "`NAME` keep this login apart from others at the same server"),
		choice(&s.Store, "store", "where the login is kept", auth.StoreFile, auth.StoreKeyring),
		choice(&s.Grant, "grant", "how to get the token", auth.Grants()...),
		repeated(&s.Scopes, "scope", "`SCOPES` ask for these, separated by spaces"),
		text(&s.ClientID, "client-id", "`ID` a client that is registered already"),
		file(&s.ClientSecretFile, "client-secret-file", "`FILE` its secret (or $MCPQ_CLIENT_SECRET)"),
		file(&s.ClientKeyFile, "client-key", "`FILE` its private key, as PEM or JWK, for private_key_jwt"),
		text(&s.ClientKeyID, "client-key-id", "`ID` that key's kid"),
		text(&s.ClientAssertionAudience, "client-assertion-audience", "`URL` the aud of what that key signs (the issuer); \"endpoint\" is the token endpoint"),
		text(&s.ClientMetadataURL, "client-metadata-url", "`URL` the client's metadata document"),
		choice(&s.Registration, "registration", "how to get a client", auth.Auto, auth.RegisterCIMD, auth.RegisterDCR),
		text(&s.RedirectURI, "redirect-uri", "`URL` where the browser comes back to"),
		text(&s.Resource, "resource", "`URI` send this resource, exactly"),
		toggle(&s.NoResource, "no-resource", "send no resource"),
		text(&s.Issuer, "issuer", "`URL` the authorization server to expect"),
		text(&s.TokenEndpoint, "token-endpoint", "`URL` skip discovery, for a grant without a browser"),
		repeated(&s.AuthorizeParams, "authorize-param", "`K=V` add to the request for authorization"),
		text(&s.Audience, "audience", "`NAME` the audience to ask for"),
		choice(&s.DPoP, "dpop", "bind tokens to a key; auto does where the server asks", auth.Auto, auth.Always, auth.Never),
		file(&s.AssertionFile, "assertion-file", "`FILE` the JWT for --grant jwt-bearer"),
		file(&s.SubjectTokenFile, "subject-token-file", "`FILE` the token to exchange, or the ID token for --grant enterprise"),
		text(&s.SubjectTokenType, "subject-token-type", "`TYPE` its type, such as jwt, or a URN"),
		file(&s.ActorTokenFile, "actor-token-file", "`FILE` the token of whoever acts for the subject"),
		text(&s.ActorTokenType, "actor-token-type", "`TYPE` its type"),
		text(&s.IDPIssuer, "idp-issuer", "`URL` the identity provider, for --grant enterprise"),
		text(&s.IDPTokenEndpoint, "idp-token-endpoint", "`URL` its token endpoint, in place of discovery"),
		text(&s.IDPClientID, "idp-client-id", "`ID` the client at the identity provider"),
		file(&s.IDPClientSecretFile, "idp-client-secret-file", "`FILE` that client's secret"),
	)
}
