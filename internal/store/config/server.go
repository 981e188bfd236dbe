package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/policy"
	"mcpq/internal/system/sandbox"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
)

// Settings is the parsed form of an entry.
type Settings struct {
	Connection
	Terms
	// Caveats are warnings to show when the server is used.
	Caveats []string `json:"-"`
	// Entries are the config entries that the settings were built from.
	Entries []Entry `json:"-"`
	// EnvFiles are the .env files for Add to write to the entry. Resolve leaves this empty, and loads their variables into Env.
	EnvFiles []string `json:"-"`
}

// A Connection holds everything needed to reach a server. It has one of Command, URL and Alias. It may also have both Command
// and URL, in which case the command is started and listens at the URL.
type Connection struct {
	Command []string `json:",omitzero"`
	Env     []string `json:",omitzero"` // Each is K=V.
	Dir     string   `json:",omitzero"`
	// Unset names the variables to remove from the server's environment. CleanEnv also removes all but those that most programs need.
	Unset    []string `json:",omitzero"`
	CleanEnv bool     `json:",omitzero"`
	// Sandbox, if set, confines the command, or a manifest's commands.
	Sandbox *sandbox.Policy `json:",omitzero"`

	URL                   string        `json:",omitzero"`
	Headers               []string      `json:",omitzero"` // Each is "Name: value".
	Transport             string        `json:",omitzero"`
	CACert, Cert, CertKey string        `json:",omitzero"`
	AllowHTTP             bool          `json:",omitzero"`
	HeaderCommand         HeaderCommand `json:",omitzero"`
	// OAuth is the entry's login options, under mcpq's own names.
	OAuth rawjson.Value `json:",omitzero"`

	// Alias is another SERVER word, such as demo or script:FILE.
	Alias string `json:",omitzero"`

	Protocol       string        `json:",omitzero"`
	ConnectTimeout time.Duration `json:",omitzero"`
	MaxMessage     int           `json:",omitzero"`

	// Secrets are the placeholders of secrets that may appear in Command, Env, URL, Headers and the OAuth client secret.
	Secrets []string `json:",omitzero"`
}

// A HeaderCommand is a shell command that prints HTTP headers.
type HeaderCommand struct {
	Line string
	// Env and Dir are the variables and the working folder that the entry's host would give the command.
	Env     []string      `json:",omitzero"`
	Dir     string        `json:",omitzero"`
	Timeout time.Duration `json:",omitzero"`
}

// Terms are the settings for how mcpq offers a server. None of them is passed to the server itself.
type Terms struct {
	// Rules holds the rule of each entry in the chain of aliases that leads to the server.
	Rules policy.Rules `json:",omitzero"`
	// HostRules hide the tools that the user has disabled in a host. They apply to bridges and groups, but not to a person's direct commands.
	HostRules policy.Rules `json:",omitzero"`
	// Pins are snapshots, from which no tool or prompt may differ.
	Pins    []string      `json:",omitzero"`
	Timeout time.Duration `json:",omitzero"`
	// Prefix, if set, replaces the server's name as the prefix of its names in a group.
	Prefix *string `json:",omitzero"`
	// Keep, if set, is how long the server keeps running while idle. Zero means that it is not kept.
	Keep *time.Duration `json:",omitzero"`
	// MaxName is the maximum length of the names that a group offers.
	MaxName int `json:",omitzero"`
}

// Over returns base, overridden by the fields that t sets. Rules and pins accumulate instead.
func (t Terms) Over(base Terms) Terms {
	return Terms{
		Rules: slices.Concat(base.Rules, t.Rules), HostRules: slices.Concat(base.HostRules, t.HostRules), Pins: slices.Concat(base.Pins, t.Pins),
		Timeout: cmp.Or(t.Timeout, base.Timeout), Prefix: cmp.Or(t.Prefix, base.Prefix), Keep: cmp.Or(t.Keep, base.Keep), MaxName: cmp.Or(t.MaxName, base.MaxName),
	}
}

// Resolve expands the entry's variables, and registers the credentials that it finds with the vault for redaction.
func (e Entry) Resolve(vault Vault) (Settings, error) {
	x := e.expander(vault)
	caveats := e.caveats()
	if e.hasIdleRules() {
		caveats = append(caveats, fmt.Sprintf("the rules of server %q are not honoured in %s; copy the entry with: mcpq config add NAME --from %[1]s", e.Name, e.Path))
	}
	if x.readsDotEnv {
		caveats = append(caveats, x.loadDotEnv()...)
	}
	s := Settings{Connection: e.connection(x), Caveats: caveats, Entries: []Entry{e}, Terms: Terms{HostRules: e.hostRules()}}
	if s.URL == "" && s.Alias == "" && (len(s.Command) == 0 || s.Command[0] == "") {
		x.fail(fmt.Errorf("its command or URL is empty"))
	}
	x.fail(e.ownFileErr)
	x.fail(e.readLimits(&s, x))
	x.fail(e.readOwnKeys(&s, x))
	if x.mask(s.Connection); x.err == nil {
		return s, nil
	}
	kind := fault.Usage
	if fault.KindOf(x.err) == fault.Auth { // A secret could not be read.
		kind = fault.Auth
	}
	return s, kind.Errorf("server %q in %s: %w", e.Name, e.Path, x.err)
}

func (e Entry) expander(vault Vault) *expander {
	x := &expander{file: e.File, host: hostNamed(e.Host), vault: vault}
	if e.named && e.Host != own {
		x.syntax = x.syntax.withOwnForms()
	}
	return x
}

func (e Entry) connection(x *expander) Connection {
	c := Connection{
		Alias: x.text(e.raw.Get("server")), URL: withDeferredSecrets(x, func() string { return x.address(e.url()) }), Protocol: x.text(e.raw.Get("protocol")),
		CACert: x.path(e.raw.Get("cacert")), Cert: x.path(e.raw.Get("cert")), CertKey: x.path(e.raw.Get("key")),
		AllowHTTP: e.raw.Get("allowHttp").True(),
	}
	// An alias may stand for a server of either kind.
	if c.URL != "" || c.Alias != "" {
		c.Transport, c.Headers, c.OAuth = e.transport(), withDeferredSecrets(x, func() []string { return e.headers(x) }), e.oauth(x)
		c.HeaderCommand = e.headerCommand(x)
	}
	isStarted := c.URL == "" || e.raw.Get("start").True() && (e.Host == own || e.named)
	if isStarted || c.Alias != "" {
		c.Env, c.Unset = e.environment(x)
		c.Dir, c.CleanEnv = x.path(e.raw.Get("cwd")), e.cleansEnvironment(x)
	}
	if isStarted && c.Alias == "" {
		c.Command, c.Dir = withDeferredSecrets(x, func() []string { return e.command(x) }), cmp.Or(c.Dir, e.project)
		if c.Env = slices.Concat(Without(x.dotEnv, c.Unset), c.Env); x.splitsCommand && !e.raw.Get("cwd").Present() {
			c.Dir = e.workspace
		}
	}
	c.Secrets, c.Sandbox = x.placeholders, e.sandbox(x, isStarted)
	return c
}

func (e Entry) url() rawjson.Value {
	address := e.raw.Get("httpUrl").Or(e.raw.Get("serverUrl")).Or(e.raw.Get("url"))
	if !address.Present() && !e.raw.Get("command").Present() {
		return e.raw.Get("baseUrl").Or(e.raw.Get("base_url"))
	}
	return address
}

func (x *expander) address(value rawjson.Value) string {
	address := x.text(value)
	if x.socketPath != "" && strings.HasPrefix(address, "unix://") && !strings.Contains(address, "#") {
		return address + "#" + x.socketPath
	}
	return address
}

// transport reads only mcpq's "transport" key. It ignores the hosts' "type", which is often wrong because hosts fall back to another transport.
func (e Entry) transport() string {
	if transport := e.raw.Get("transport").Text(); transport == "http" || transport == "sse" {
		return transport
	}
	return ""
}

// words returns the command and its arguments. Older Zed files nest them in an object, and opencode puts them in one array.
func (e Entry) words() []rawjson.Value {
	command := e.raw.Get("command")
	switch command.Kind() {
	case rawjson.Array:
		return slices.Collect(command.Elements())
	case rawjson.Object:
		return slices.AppendSeq([]rawjson.Value{command.Get("path")}, command.Get("args").Elements())
	default:
		return slices.AppendSeq([]rawjson.Value{command}, e.raw.Get("args").Elements())
	}
}

func (e Entry) command(x *expander) (argv []string) {
	if args := e.raw.Get("args"); args.Present() && args.Kind() != rawjson.Array {
		x.fail(fmt.Errorf(`"args" must be an array, not %s`, args.Kind()))
	}
	for _, word := range e.words() {
		argv = append(argv, x.word(word))
	}
	if e.raw.Get("command").Kind() != rawjson.String || !strings.ContainsAny(argv[0], ` "'`) || isFile(argv[0]) {
		return argv
	}
	// Some hosts accept a whole command line as the command. But a missing file whose path has a space must stay one word, so
	// that the error names the whole path.
	if words := splitWords(argv[0]); words != nil && (x.splitsCommand && len(argv) == 1 || isProgram(words[0])) {
		return append(words, argv[1:]...)
	}
	return argv
}

func isProgram(word string) bool { return filepath.Base(word) == word || isFile(word) }

// splitWords splits at spaces that are not within quotes.
func splitWords(line string) (words []string) {
	quoted := regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
	for _, word := range regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`).FindAllString(line, -1) {
		words = append(words, quoted.ReplaceAllString(word, "$1$2"))
	}
	return words
}

// readLimits reads the entry's timeouts and message size limit. It ignores numeric timeouts in other hosts' files, because
// their units and meaning differ from host to host.
func (e Entry) readLimits(s *Settings, x *expander) (err error) {
	for key, value := range e.raw.Members() {
		switch isOurs := e.Host == own || value.Kind() == rawjson.String; {
		case key.Is("connectTimeout") && isOurs:
			s.ConnectTimeout, err = units.ParseDuration(x.text(value))
		case key.Is("timeout") && isOurs:
			s.Timeout, err = units.ParseDuration(x.text(value))
		case key.Is("maxMessage"):
			s.MaxMessage, err = units.ParseSize(x.text(value))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

// Target returns the entry's command or URL for display, with variables unexpanded and inline credentials redacted.
func (e Entry) Target() string {
	if address := e.url().Or(e.raw.Get("server")); address.Present() {
		return secret.Words(address.Text())
	}
	return secret.Words(displayed(e.words())...)
}

func (x *expander) path(value rawjson.Value) string {
	path := x.word(value)
	if path == "" || filepath.IsAbs(path) || x.translation != nil && strings.HasPrefix(path, "${") {
		return path
	}
	return filepath.Join(x.file.workspace, path)
}
