package target

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"mcpq/auth"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/policy"
	"mcpq/internal/store/config"
	"mcpq/internal/system/child"
	"mcpq/internal/system/home"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
	"mcpq/internal/wire/weburl"
	"mcpq/mcpconn"
)

const defaultConnectTimeout = time.Minute

// A Plan is a SERVER word, its config entry and the user's overrides, made into
// one. It is plain data, so that it can be handed to a background session.
type Plan struct {
	config.Server
	// Word is what the user typed, and empty for a command.
	Word    string
	Login   auth.Settings
	Network Network
	// SecretIsConfigs is set where the client secret comes with the entry each time.
	SecretIsConfigs bool
	// ConfigFile, if set, is the one file in which a group finds its members.
	ConfigFile string
	// MemberMaxMessage, if set, takes the place of that in the entry of each of a group's members.
	MemberMaxMessage int
}

// String names the server, without its credentials.
func (s *Plan) String() string { return Ref{s.Word, s.Command}.String() }

// IsSession reports whether the server is a background session.
func (s *Plan) IsSession() bool { return strings.HasPrefix(s.Alias, SessionPrefix) }

// IsKept reports whether the server is to be left running for later commands. A group is not: its members inherit its Keep.
func (s *Plan) IsKept() bool { return s.Keep != nil && *s.Keep > 0 && !s.IsSession() && !s.IsGroup() }

// IsGroup reports whether the server is many.
func (s *Plan) IsGroup() bool { return strings.HasPrefix(s.Alias, GroupPrefix) }

// ConnectLimit is how long starting and greeting the server may take.
func (s *Plan) ConnectLimit() time.Duration { return cmp.Or(s.ConnectTimeout, defaultConnectTimeout) }

// CheckCommand fails if the server's program cannot be found.
func (s *Plan) CheckCommand() error {
	if s.Command == nil {
		return nil
	}
	if _, err := (child.Spec{Argv: s.Command, Env: s.Env, Dir: s.Dir}).Program(); err != nil {
		return fault.Connection.Errorf("cannot start %q: %w", s.Command[0], errors.Unwrap(err))
	}
	return nil
}

// Offered returns the server as a bridge or a group has it, without the tools that are switched off in its host.
func (s *Plan) Offered() *Plan {
	offered := *s
	offered.Rules, offered.HostRules = slices.Concat(s.Rules, s.HostRules), nil
	return &offered
}

// IsSwitchedOff reports whether the server's host hides a tool.
func (s *Plan) IsSwitchedOff(tool string) bool {
	return s.HostRules.DecideByName(policy.Subject{Kind: policy.Tool, Names: []string{tool}}) != policy.Allowed
}

func (s *Plan) readLogin(given auth.Settings, loggingIn bool) error {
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

func (s *Plan) registerSecrets(secrets *secret.Set) {
	for _, pair := range slices.Concat(s.Headers, s.Env) {
		if i := strings.IndexAny(pair, ":="); i > 0 && secret.Suggests(pair[:i]) {
			value := strings.TrimSpace(pair[i+1:])
			secrets.Add(value, value[strings.LastIndexByte(value, ' ')+1:]) // The second is the value without "Bearer ".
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

func (s *Plan) check() error {
	if i := slices.IndexFunc(s.Env, func(pair string) bool { return strings.Index(pair, "=") < 1 }); i >= 0 {
		return fmt.Errorf("--env %q is not K=V", s.Env[i])
	}
	if err := suggest.CheckChoice(cmp.Or(s.Protocol, string(mcpconn.ProtocolAuto)), mcpconn.Protocols()); err != nil {
		return fmt.Errorf("protocol: %w", err)
	}
	if s.IsGroup() {
		return s.checkGroup()
	}
	if s.Dir != "" && s.Command == nil {
		return fmt.Errorf("--cwd is for a stdio server; a manifest has \"cwd\" for each command")
	}
	if s.URL == "" {
		return nil
	}
	u, _, err := s.address()
	if err != nil {
		return err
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

// anchored returns a server that means the same from any folder.
func anchored(s config.Server) config.Server {
	isHere := func(word string) bool {
		_, err := os.Stat(word)
		return err == nil && !filepath.IsAbs(word)
	}
	if s.Dir == "" && slices.ContainsFunc(s.Command, isHere) {
		s.Dir, _ = os.Getwd() // Without a current folder, no relative path would have been found.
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

// Identity is a digest of all that decides which server answers, and to whom.
func (s *Plan) Identity() string {
	fixed := anchored(s.Server)
	parts := []string{
		fmt.Sprintf("%q", [][]string{fixed.Command, fixed.Env, fixed.Headers}),
		fixed.Dir, fixed.URL, fixed.Alias, fixed.Protocol, fixed.Cert, s.Login.Profile,
	}
	for _, rule := range s.Rules {
		parts = append(parts, ruleText(*rule)...)
	}
	parts = append(parts, s.Pins...)
	if s.IsGroup() {
		folder, _ := os.Getwd() // Without a current folder, there is no project whose entries could be members.
		parts = append(parts, s.ConfigFile, folder, strconv.Itoa(s.MaxName))
	}
	return home.Name(parts...)
}

// Whereabouts is Identity without the credentials, which may be renewed in the course of a job.
func (s *Plan) Whereabouts() string {
	isCredential := func(pair string) bool { return secret.Suggests(pair[:max(strings.IndexAny(pair, ":="), 0)]) }
	bare := *s
	bare.Headers, bare.Env = slices.DeleteFunc(slices.Clone(s.Headers), isCredential), slices.DeleteFunc(slices.Clone(s.Env), isCredential)
	return bare.Identity()
}

// ruleText spells a rule for a digest. Journals of format version 1 hold a digest of the first part, so that cannot change.
func ruleText(rule policy.Rule) []string {
	tools := struct {
		Allow, Deny []string
		ReadOnly    bool
	}{rule.AllowTools, rule.DenyTools, rule.ReadOnly}
	if tools.Allow != nil && len(tools.Allow) == 0 {
		tools.Allow = []string{""}
	}
	parts := []string{string(rawjson.Of(tools))}
	if rule.AllowTools, rule.DenyTools, rule.ReadOnly = nil, nil, false; rule.LimitsAnything() {
		parts = append(parts, string(rawjson.Of(rule)))
	}
	return parts
}
