package config

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
)

// Server is all that it takes to reach a server. It has one of Command, URL and Alias.
type Server struct {
	Command []string
	Env     []string // Each is K=V.
	Dir     string

	URL               string
	Headers           []string // Each is "Name: value".
	Transport         string
	CACert, Cert, Key string
	AllowHTTP         bool
	// OAuth is the entry's login options, under mcpq's own names.
	OAuth rawjson.Value `json:",omitzero"`

	// Alias is another SERVER word, such as demo or script:FILE.
	Alias string

	Protocol                string
	ConnectTimeout, Timeout time.Duration
	MaxMessage              int

	// Tools has the rule of each entry on the way to the server. A tool must pass them all.
	Tools []ToolRule
	// Prefix, if set, takes the place of the server's name in a group.
	Prefix *string
	// Keep, if set, is how long the server is left running unused. Zero is not at all.
	Keep *time.Duration
	// MaxName is the longest name that a group offers.
	MaxName int
}

// Resolve expands the entry's variables, and tells secrets of their values.
func (e Entry) Resolve(secrets *secret.Set) (Server, error) {
	x := &expander{file: e.File, syntax: hostNamed(e.Host).syntax, secrets: secrets}
	s := Server{
		Alias: x.text(e.raw.Get("server")), URL: x.text(e.url()), Protocol: x.text(e.raw.Get("protocol")),
		CACert: x.path(e.raw.Get("cacert")), Cert: x.path(e.raw.Get("cert")), Key: x.path(e.raw.Get("key")),
		AllowHTTP: e.raw.Get("allowHttp").True(),
	}
	// An alias may stand for a server of either kind.
	if s.URL != "" || s.Alias != "" {
		s.Transport, s.Headers, s.OAuth = e.transport(), e.headers(x), e.oauth(x)
	}
	if s.Alias != "" {
		s.Env, s.Dir = e.environment(x), x.path(e.raw.Get("cwd"))
	} else if s.URL == "" {
		s.Command, s.Env, s.Dir = e.command(x), e.environment(x), cmp.Or(x.path(e.raw.Get("cwd")), e.project)
	}
	if s.URL == "" && s.Alias == "" && (len(s.Command) == 0 || s.Command[0] == "") {
		x.fail(fmt.Errorf("its command or URL is empty"))
	}
	x.fail(e.readLimits(&s, x))
	x.fail(e.readOwnKeys(&s, x))
	if x.err != nil {
		return s, fault.Usage.Errorf("server %q in %s: %w", e.Name, e.Path, x.err)
	}
	return s, nil
}

func (e Entry) url() rawjson.Value {
	return e.raw.Get("httpUrl").Or(e.raw.Get("serverUrl")).Or(e.raw.Get("url"))
}

// transport heeds only mcpq's own key. Hosts fall back from their "type", so it is often wrong.
func (e Entry) transport() string {
	if transport := e.raw.Get("transport").Text(); transport == "http" || transport == "sse" {
		return transport
	}
	return ""
}

// words returns the command and its arguments, which older Zed files nest and opencode joins.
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
		argv = append(argv, x.text(word))
	}
	return argv
}

func (e Entry) environment(x *expander) (env []string) {
	if path := x.path(e.raw.Get("envFile")); path != "" {
		text, err := textfile.Read(path)
		x.fail(err)
		env = parseEnvFile(string(text))
	}
	for name, value := range e.raw.Get("env").Or(e.raw.Get("environment")).Or(e.raw.Get("command", "env")).Members() {
		if value.Present() {
			env = append(env, name.Text()+"="+x.text(value))
		}
	}
	return env
}

func (e Entry) headers(x *expander) (headers []string) {
	for name, value := range e.raw.Get("headers").Or(e.raw.Get("http_headers")).Members() {
		headers = append(headers, name.Text()+": "+x.text(value))
	}
	for name, variable := range e.raw.Get("env_http_headers").Members() {
		headers = append(headers, name.Text()+": "+x.variable(variable.Text(), nil))
	}
	if variable := e.raw.Get("bearer_token_env_var"); variable.Present() {
		headers = append(headers, "Authorization: Bearer "+x.variable(variable.Text(), nil))
	}
	return headers
}

// oauth gathers the hosts' spellings under mcpq's.
func (e Entry) oauth(x *expander) rawjson.Value {
	given := e.raw.Get("oauth").Or(e.raw.Get("auth"))
	given = given.WithDefault("scopes", given.Get("scope").Or(e.raw.Get("scopes"))).WithDefault("resource", e.raw.Get("oauth_resource"))
	given = given.Renamed("CLIENT_ID", "clientId").Renamed("client_id", "clientId").Renamed("CLIENT_SECRET", "clientSecret")
	if port := given.Get("callbackPort"); port.Present() {
		given = given.WithDefault("redirectUri", rawjson.Quote("http://localhost:"+port.Display()+"/callback"))
	}
	options := rawjson.NewObject()
	for name, value := range given.Members() {
		if name.Is("scopes") && value.Kind() == rawjson.String {
			value = rawjson.ArrayOf(value)
		}
		options = options.With(name.Text(), x.option(value))
	}
	return options
}

// option expands a string, or those of an array.
func (x *expander) option(value rawjson.Value) rawjson.Value {
	switch value.Kind() {
	case rawjson.String:
		return rawjson.Quote(x.text(value))
	case rawjson.Array:
		var elements []rawjson.Value
		for element := range value.Elements() {
			elements = append(elements, rawjson.Quote(x.text(element)))
		}
		return rawjson.ArrayOf(elements...)
	default:
		return value
	}
}

// readLimits leaves the hosts' own timeouts alone: each has other units and another meaning.
func (e Entry) readLimits(s *Server, x *expander) (err error) {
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

// Target says what the entry runs or where it connects, unexpanded and without
// the credentials that people write into such lines.
func (e Entry) Target() string {
	if address := e.url().Or(e.raw.Get("server")); address.Present() {
		return MaskWords([]string{address.Text()})
	}
	return MaskWords(displayed(e.words()))
}

// MaskWords joins the words of a command for display.
func MaskWords(words []string) string {
	shown := slices.Clone(words)
	for i, word := range words {
		u, err := url.Parse(word)
		separator := strings.IndexAny(word, "=:")
		switch {
		case err == nil && u.Host != "" && (u.User != nil || u.RawQuery != ""):
			shown[i] = secret.URL(u)
		case strings.Contains(word, "://"), strings.Contains(word, "${"):
		case separator > 0 && secret.Suggests(word[:separator]):
			shown[i] = word[:separator+1] + "..."
		case i > 0 && !strings.HasPrefix(word, "-") && strings.HasPrefix(words[i-1], "-") &&
			secret.Suggests(words[i-1]) && !strings.Contains(words[i-1], "="):
			shown[i] = "..."
		}
	}
	return strings.Join(shown, " ")
}

func (x *expander) path(value rawjson.Value) string {
	path := x.text(value)
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(x.file.workspace, path)
}
