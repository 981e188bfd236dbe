package commands

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpq/auth"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/store/config"
	"mcpq/internal/system/home"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/secret"
	"mcpq/internal/wire/weburl"
	"mcpq/mcpconn"
)

// The SERVER words that are not URLs or names.
const (
	demoServer    = "demo"
	scriptPrefix  = "script:"
	sessionPrefix = "@"

	maxAliases = 8
)

// A server is a SERVER word, its config entry and the flags, made into one. It
// is plain data, so that it can be handed to a background session.
type server struct {
	config.Server
	// Word is what the user typed, and empty for a command after "--".
	Word    string
	Login   auth.Settings
	Network network
	// SecretIsConfigs is set where the client secret comes with the entry each time.
	SecretIsConfigs bool
}

// splitServer takes SERVER off the front of the words, unless a command after "--" stands for it.
func (a *app) splitServer(words []string, atLeast, atMost int) (word string, rest []string, err error) {
	switch tail := a.line.tail; {
	case tail != nil && len(tail) == 0:
		return "", nil, a.line.usageErrorf(`a command must follow "--"`)
	case tail != nil:
		rest = words
	case len(words) == 0 || words[0] == "":
		return "", nil, a.line.usageErrorf("SERVER is missing")
	default:
		word, rest = words[0], words[1:]
	}
	return word, rest, a.expect(rest, atLeast, atMost)
}

// anyNumber, as the most that are expected, allows any.
const anyNumber = -1

func (a *app) expect(words []string, atLeast, atMost int) error {
	switch {
	case len(words) < atLeast:
		return a.line.usageErrorf("too few arguments")
	case atMost != anyNumber && len(words) > atMost:
		return a.line.usageErrorf("unexpected argument %q", words[atMost])
	default:
		return nil
	}
}

func isURL(word string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(word), "://")
	return found && (scheme == "http" || scheme == "https")
}

func isName(word string) bool {
	return word != "" && !isURL(word) && !strings.HasPrefix(word, scriptPrefix) && !strings.HasPrefix(word, sessionPrefix)
}

func (a *app) finder(file string) config.Finder {
	return config.Finder{Only: file, Warn: a.streams.Warn}
}

func (a *app) resolve(o *connectOptions, word string) (*server, error) {
	entry, err := a.lookUp(o.configFile, word, nil)
	if err != nil {
		return nil, err
	}
	return a.withFlags(o, word, entry)
}

func (a *app) withFlags(o *connectOptions, word string, entry config.Server) (*server, error) {
	given, err := o.withHeaders(func(value string) (string, error) { return config.Expand(value, &a.streams.Secrets) })
	if err != nil {
		return nil, err
	}
	s := &server{Server: overlay(given, entry), Word: word, Network: o.network}
	s.MaxMessage = cmp.Or(s.MaxMessage, frame.DefaultLimit)
	if err := s.readLogin(o.login, a.line.command().Name == "login"); err != nil {
		return nil, err
	}
	s.registerSecrets(&a.streams.Secrets)
	return s, fault.Usage.Wrap(s.check())
}

// lookUp follows a word through config entries, which may be aliases of each other.
func (a *app) lookUp(configFile, word string, seen []string) (config.Server, error) {
	switch {
	case word == "":
		return config.Server{Command: a.line.tail}, nil
	case isURL(word):
		return config.Server{URL: word}, nil
	case !isName(word), word == demoServer && slices.Contains(seen, word):
		return config.Server{Alias: word}, nil
	case len(seen) > maxAliases:
		return config.Server{}, fault.Usage.Errorf("server %q is an alias of an alias, more than %d times over", seen[0], maxAliases)
	}
	finder := a.finder(configFile)
	if word == demoServer {
		finder.Warn = func(string) {}
	}
	entry, err := finder.Find(word)
	switch {
	case err != nil:
		return config.Server{}, err
	case entry == nil && word == demoServer:
		return config.Server{Alias: word}, nil
	case entry == nil:
		return config.Server{}, unknownServer(configFile, word)
	}
	s, err := entry.Resolve(&a.streams.Secrets)
	if err != nil || s.Alias == "" {
		return s, err
	}
	aliased, err := a.lookUp(configFile, s.Alias, append(seen, word))
	s.Alias = ""
	return overlay(s, aliased), err
}

func unknownServer(configFile, word string) error {
	entries, _ := config.Finder{Only: configFile, Warn: func(string) {}}.All() // Find has just read them
	names := []string{demoServer}
	for _, entry := range entries {
		switch {
		case entry.Name != word:
			names = append(names, entry.Name)
		case entry.Untrusted:
			return fault.Usage.Errorf(`server %q is in %s, which is new or has changed; review it with "mcpq config trust"`, word, entry.Path)
		default:
			return fault.Usage.Errorf("server %q is disabled in %s", word, entry.Path)
		}
	}
	hint := `; see "mcpq list", give a URL, or put a command after "--"`
	if nearest := suggest.Nearest(word, names); nearest != "" {
		hint = fmt.Sprintf("; did you mean %q?", nearest)
	}
	shown, _, _ := strings.Cut(word, "?") // it may be a mistyped URL, with a key
	return fault.Usage.Errorf("unknown server %q%s", shown, hint)
}

// overlay returns base with what top sets in its place, or added to it.
func overlay(top, base config.Server) config.Server {
	base.Env, base.Headers = slices.Concat(base.Env, top.Env), slices.Concat(withoutHeaders(base.Headers, top.Headers), top.Headers)
	base.Dir, base.Transport, base.Protocol = cmp.Or(top.Dir, base.Dir), cmp.Or(top.Transport, base.Transport), cmp.Or(top.Protocol, base.Protocol)
	base.CACert, base.Cert, base.Key = cmp.Or(top.CACert, base.CACert), cmp.Or(top.Cert, base.Cert), cmp.Or(top.Key, base.Key)
	base.ConnectTimeout, base.Timeout = cmp.Or(top.ConnectTimeout, base.ConnectTimeout), cmp.Or(top.Timeout, base.Timeout)
	base.MaxMessage, base.AllowHTTP = cmp.Or(top.MaxMessage, base.MaxMessage), top.AllowHTTP || base.AllowHTTP
	for name, value := range top.OAuth.Members() {
		base.OAuth = base.OAuth.With(name.Text(), value)
	}
	return base
}

func withoutHeaders(headers, replacements []string) []string {
	nameOf := func(header string) string { return strings.ToLower(header[:strings.Index(header, ":")]) }
	return slices.DeleteFunc(slices.Clone(headers), func(header string) bool {
		return slices.ContainsFunc(replacements, func(other string) bool { return nameOf(other) == nameOf(header) })
	})
}

// withHeaders returns the given options with the header files read, and each header as "Name: value".
func (o *connectOptions) withHeaders(expand func(string) (string, error)) (config.Server, error) {
	var lines []string
	for _, path := range o.headerFiles {
		more, err := textfile.ReadLines(path)
		if err != nil {
			return o.given, fault.Usage.Errorf("--header-file: %w", err)
		}
		lines = append(lines, more...)
	}
	given := o.given
	given.Headers = nil
	for _, line := range append(lines, o.given.Headers...) {
		name, value, ok := strings.Cut(line, ":")
		if name = strings.TrimSpace(name); !ok || !mcp.IsToken(name) {
			return given, fault.Usage.Errorf("a header is not of the form 'Name: value'") // showing it might show a secret
		}
		value, err := expand(value)
		if err != nil {
			return given, fault.Usage.Errorf("header %s: %w", name, err)
		}
		given.Headers = append(given.Headers, name+": "+strings.TrimSpace(value))
	}
	return given, nil
}

func (s *server) readLogin(given auth.Settings, loggingIn bool) error {
	var configured auth.Settings
	if len(s.OAuth) > len("{}") {
		if err := s.OAuth.Decode(&configured); err != nil {
			return fault.Usage.Errorf("server %q has an option of the wrong type under \"oauth\"; see \"man 5 mcpq-config\"", s.Word)
		}
	}
	s.Login = given.Over(configured)
	s.SecretIsConfigs = s.Login.ClientSecret != ""
	// The variable may have been exported for another server, whose secret must
	// not go to the client of a stored login.
	if !s.SecretIsConfigs && s.Login.ClientSecretFile == "" && (s.Login.ClientID != "" || loggingIn) {
		s.Login.ClientSecret = os.Getenv("MCPQ_CLIENT_SECRET")
	}
	return nil
}

func (s *server) registerSecrets(secrets *secret.Set) {
	for _, pair := range slices.Concat(s.Headers, s.Env) {
		if i := strings.IndexAny(pair, ":="); i > 0 && secret.Suggests(pair[:i]) {
			value := strings.TrimSpace(pair[i+1:])
			secrets.Add(value, value[strings.LastIndexByte(value, ' ')+1:]) // also without "Bearer "
		}
	}
	if u, err := url.Parse(s.URL); err == nil {
		password, _ := u.User.Password()
		secrets.Add(password)
		for name, values := range u.Query() {
			if secret.Suggests(name) {
				secrets.Add(values...)
			}
		}
	}
}

func (s *server) check() error {
	if i := slices.IndexFunc(s.Env, func(pair string) bool { return strings.Index(pair, "=") < 1 }); i >= 0 {
		return fmt.Errorf("--env %q is not K=V", s.Env[i])
	}
	if err := checkChoice(cmp.Or(s.Protocol, string(mcpconn.ProtocolAuto)), mcpconn.Protocols()); err != nil {
		return fmt.Errorf("protocol: %w", err)
	}
	if s.Dir != "" && s.Command == nil {
		return fmt.Errorf("--cwd is for a stdio server; a manifest has \"cwd\" for each command")
	}
	if s.URL == "" {
		return nil
	}
	u, err := url.Parse(s.URL)
	if err != nil || !isURL(s.URL) || u.Hostname() == "" {
		return fmt.Errorf("the server's URL is not a valid http or https URL")
	}
	hasCredentials := u.User != nil
	for _, header := range s.Headers {
		name, value, _ := strings.Cut(header, ": ")
		if !mcp.IsToken(name) || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
			return fmt.Errorf("header %q has a line break or another character that HTTP forbids", name)
		}
		hasCredentials = hasCredentials || secret.Suggests(name)
	}
	if hasCredentials && !weburl.IsSecure(u) && !s.AllowHTTP {
		return fmt.Errorf("refusing to send credentials to %s over plain HTTP; use https, or --allow-http on a network you trust", u.Host)
	}
	return nil
}

// String names the server, without its credentials.
func (s *server) String() string {
	if s.Word == "" {
		return config.MaskWords(s.Command)
	}
	return config.MaskWords([]string{s.Word})
}

func (s *server) isSession() bool { return strings.HasPrefix(s.Alias, sessionPrefix) }

// anchored returns a server that means the same from any folder.
func anchored(s config.Server) config.Server {
	isHere := func(word string) bool {
		_, err := os.Stat(word)
		return err == nil && !filepath.IsAbs(word)
	}
	if s.Dir == "" && slices.ContainsFunc(s.Command, isHere) {
		s.Dir, _ = os.Getwd()
	}
	if path, ok := strings.CutPrefix(s.Alias, scriptPrefix); ok {
		path, _ = filepath.Abs(path)
		s.Alias = scriptPrefix + path
	}
	return s
}

// identity is a digest of all that decides which server answers, and to whom.
func (s *server) identity() string {
	fixed := anchored(s.Server)
	return home.Name(fmt.Sprintf("%q", [][]string{fixed.Command, fixed.Env, fixed.Headers}),
		fixed.Dir, fixed.URL, fixed.Alias, fixed.Protocol, fixed.Cert, s.Login.Profile)
}
