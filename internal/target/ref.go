// Package target turns a SERVER word, the config files and the user's overrides into a Plan, which is plain
// data: a tree of names and rules, whose leaves are real servers. It opens a Plan as a Route, to which
// one can connect until it is closed. One process can do so for any number of servers.
package target

import (
	"net/url"
	"strings"

	"mcpq/internal/store/config"
	"mcpq/internal/wire/secret"
	"mcpq/internal/wire/weburl"
)

// These are the SERVER words, or their beginnings, that are not URLs or names.
const (
	Demo          = config.BuiltIn
	ScriptPrefix  = "script:"
	ReplayPrefix  = "replay:"
	SessionPrefix = "@"
	SocketPrefix  = "unix:"
	GroupPrefix   = "group:"
	// AllServers is the group of every usable entry.
	AllServers = GroupPrefix + "all"
)

// A Ref is how the user named a server: by a word, or else by a command.
type Ref struct {
	Word    string
	Command []string
}

// String names the server, without its credentials.
func (r Ref) String() string {
	if r.Word == "" {
		return secret.Words(r.Command...)
	}
	return secret.Words(r.Word)
}

// IsURL reports whether a word is the address of a server on the web.
func IsURL(word string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(word), "://")
	return found && (scheme == "http" || scheme == "https")
}

// isBuiltIn reports a word that has a meaning of its own, unless an entry has it for its name.
func isBuiltIn(word string) bool {
	return word == Demo || isLocalAddress(word) || strings.HasPrefix(word, GroupPrefix) || strings.HasPrefix(word, ReplayPrefix) || strings.HasPrefix(word, SocketPrefix)
}

// unnamed returns the server of a word that is no entry's name.
func unnamed(word string) config.Settings {
	if isLocalAddress(word) {
		word = "http://" + word
	}
	if IsURL(word) || strings.HasPrefix(word, SocketPrefix) {
		return config.Settings{Connection: config.Connection{URL: word}}
	}
	return config.Settings{Connection: config.Connection{Alias: word}}
}

// IsName reports whether a word could name an entry in a config file.
func IsName(word string) bool {
	return word != "" && !IsURL(word) && !strings.HasPrefix(word, ScriptPrefix) && !strings.HasPrefix(word, SessionPrefix)
}

// isLocalAddress reports a URL of this machine that lacks only its "http://", as in localhost:8000/mcp.
func isLocalAddress(word string) bool {
	address, err := url.Parse("http://" + word)
	return err == nil && address.User == nil && address.Port() != "" && weburl.IsLoopback(address.Hostname())
}
