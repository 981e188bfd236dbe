package target

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcpq/auth"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/store/config"
	"mcpq/internal/system/child"
	"mcpq/internal/system/home"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/secret"
	"mcpq/internal/wire/weburl"
	"mcpq/mcpconn"
)

const defaultConnectTimeout = time.Minute

// Kind is the type of server that a SERVER word resolves to.
type Kind string

// The kinds. All but the last two are real servers.
const (
	KindCommand  Kind = "command"
	KindURL      Kind = "url"
	KindManifest Kind = "manifest"
	KindReplay   Kind = "replay"
	KindDemo     Kind = "demo"
	KindGroup    Kind = "group"
	KindSession  Kind = "session"
)

// A Leaf is one real server, with its environment and its login. It has no rule.
type Leaf struct {
	config.Connection
	Kind Kind
	// Word is what the user typed, and empty for a command.
	Word string `json:",omitzero"`
	// Path is the Alias without its prefix: the path of a manifest or a recording, a group's list of members, or a session's name.
	Path    string        `json:",omitzero"`
	Login   auth.Settings `json:",omitzero"`
	Network Network       `json:",omitzero"`
	// SecretFromConfig is set if the entry or a flag supplies the OAuth client secret on every run, so that it need not be stored.
	SecretFromConfig bool `json:",omitzero"`
	// Withheld names the variables of this process that the server does not inherit.
	Withheld []string `json:",omitzero"`
	// Within holds the keys of the groups that contain this server.
	Within []string `json:",omitzero"`
}

func newLeaf(word string, c config.Connection) Leaf {
	l := Leaf{Connection: c, Word: word, Kind: KindDemo}
	switch {
	case c.URL != "":
		l.Kind = KindURL
	case c.Command != nil:
		l.Kind = KindCommand
	}
	for prefix, kind := range map[string]Kind{ScriptPrefix: KindManifest, ReplayPrefix: KindReplay, GroupPrefix: KindGroup, SessionPrefix: KindSession} {
		if path, found := strings.CutPrefix(c.Alias, prefix); found {
			l.Kind, l.Path = kind, path
		}
	}
	return l
}

// String names the server, without its credentials.
func (l *Leaf) String() string { return Ref{l.Word, l.Command}.String() }

// Key returns a digest of the leaf. Two leaves have the same key only if one running server can serve both.
func (l Leaf) Key() string {
	l.ConnectTimeout, l.Within, l.Withheld = 0, nil, nil
	return digest(l)
}

func digest(plainData any) string {
	text, _ := json.Marshal(plainData) // Encoding plain data cannot fail.
	return home.Name(string(text))
}

// needsNoConnection reports whether the server is neither a command nor a URL. Such a server needs no process started and no network, so asking it is as
// fast as reading the cache.
func (l *Leaf) needsNoConnection() bool { return l.Kind != KindCommand && l.Kind != KindURL }

func (l *Leaf) startsProcesses() bool { return l.Command != nil || l.Kind == KindManifest }

// ConnectLimit returns the timeout for starting the server and completing the handshake.
func (l *Leaf) ConnectLimit() time.Duration { return cmp.Or(l.ConnectTimeout, defaultConnectTimeout) }

// CheckCommand fails if the server's program cannot be found.
func (l *Leaf) CheckCommand() error {
	if l.Command == nil || l.hasSecret(l.Command[0]) {
		return nil
	}
	if _, err := (child.Spec{Argv: l.Command, Env: l.Env, Dir: l.Dir}).Program(); err != nil {
		return fault.Connection.Errorf("cannot start %q: %w", l.Command[0], errors.Unwrap(err))
	}
	return nil
}

func (l *Leaf) readLogin(given auth.Settings, loggingIn bool) error {
	var configured auth.Settings
	if len(l.OAuth) > len("{}") {
		if err := l.OAuth.Decode(&configured); err != nil {
			return fault.Usage.Errorf("server %q has an option of the wrong type under \"oauth\"; see \"man 5 mcpq-config\"", l.Word)
		}
	}
	l.Login = given.Over(configured)
	l.SecretFromConfig = l.Login.ClientSecret != ""
	// The variable may have been exported for another server. That secret must not be used with the client of a stored login, so the variable is
	// read only if a client id is given or the user is logging in.
	if !l.SecretFromConfig && l.Login.ClientSecretFile == "" && (l.Login.ClientID != "" || loggingIn) {
		l.Login.ClientSecret = os.Getenv("MCPQ_CLIENT_SECRET")
	}
	return nil
}

func (l *Leaf) check() error {
	if slices.ContainsFunc(l.Env, func(pair string) bool { return strings.Index(pair, "=") < 1 }) {
		return errors.New("a variable in env has no name")
	}
	if err := suggest.CheckChoice(cmp.Or(l.Protocol, string(mcpconn.ProtocolAuto)), mcpconn.Protocols()); err != nil {
		return fmt.Errorf("protocol: %w", err)
	}
	if err := l.refuseSandbox(); err != nil {
		return err
	}
	if l.Kind == KindGroup {
		return l.checkGroup()
	}
	if l.Dir != "" && l.Command == nil {
		return fmt.Errorf("--cwd is for a stdio server; a manifest has \"cwd\" for each command")
	}
	if l.URL == "" || l.hasSecret(l.URL) { // A URL with a secret is checked once the secret has been read.
		return nil
	}
	return l.checkURL(false)
}

func (l *Leaf) checkURL(hasCredentials bool) error {
	u, _, err := l.address()
	if err != nil {
		return err
	}
	hasCredentials = hasCredentials || u.User != nil || l.HeaderCommand.Line != ""
	for _, header := range l.Headers {
		name, value, _ := strings.Cut(header, ": ")
		if !mcp.IsToken(name) || !isHeaderValue(value) {
			return fmt.Errorf("header %q has a line break or another character that HTTP forbids", name)
		}
		hasCredentials = hasCredentials || secret.IsCredential(name) || l.hasSecret(value)
	}
	if hasCredentials && !weburl.IsSecure(u) && !l.AllowHTTP {
		return fmt.Errorf("refusing to send credentials to %s over plain HTTP; use https, or --allow-http on a network you trust", u.Host)
	}
	return nil
}

func isHeaderValue(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}

// caveats returns a warning for each setting that will not do what the user probably expects.
func (l *Leaf) caveats() (lines []string) {
	if l.Kind == KindGroup || l.Kind == KindSession { // Groups and sessions report such settings themselves.
		return nil
	}
	if !l.startsProcesses() && (l.Env != nil || l.CleanEnv) {
		lines = append(lines, fmt.Sprintf("%s is not started by mcpq, so it does not get --env; a server on the web takes a key with -H", l))
	}
	if l.Kind != KindURL && (l.Headers != nil || l.HeaderCommand.Line != "") {
		lines = append(lines, fmt.Sprintf("%s is not reached by HTTP, so it does not get headers; a stdio server takes a key with --env", l))
	}
	for _, pair := range slices.Concat(l.Headers, l.Env) {
		if i := strings.IndexAny(pair, ":="); i > 0 && strings.Contains(pair, "$(") && strings.HasSuffix(pair, ")") && secret.IsCredential(pair[:i]) {
			lines = append(lines, fmt.Sprintf(`the $(...) in %s is sent as it is; to run it, use "mcpq secret set NAME --command CMD" and ${secret:NAME}`, pair[:i]))
		}
	}
	return lines
}

// anchored makes a connection independent of the working directory. It makes relative paths absolute, and sets Dir if the
// command names a relative file.
func anchored(s config.Connection) config.Connection {
	isHere := func(word string) bool {
		_, err := os.Stat(word)
		return err == nil && !filepath.IsAbs(word)
	}
	if s.Dir == "" && slices.ContainsFunc(s.Command, isHere) {
		s.Dir, _ = os.Getwd() // This cannot fail, since a relative path has just been found.
	}
	for _, prefix := range []string{ScriptPrefix, ReplayPrefix} {
		if path, ok := strings.CutPrefix(s.Alias, prefix); ok {
			path, _ = filepath.Abs(path) // If that fails, so does reading the file.
			s.Alias = prefix + path
		}
	}
	if path, ok := strings.CutPrefix(s.URL, SocketPrefix); ok && !strings.HasPrefix(path, "/") && !strings.Contains(path, "${") {
		path, _ = filepath.Abs(path) // If that fails, so does connecting.
		s.URL = SocketPrefix + path
	}
	return s
}
