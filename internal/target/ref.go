// Package target resolves a SERVER word, the config files and the user's overrides into a Plan, and opens a Plan as a Route. A Plan is plain
// data: a tree of names and rules whose leaves are real servers. A Route can be connected to until it is closed. One process can open any number
// of routes. Making requests over a route belongs in package client.
package target

import (
	"net/url"
	"strings"

	"mcpq/internal/store/config"
	"mcpq/internal/wire/secret"
	"mcpq/internal/wire/weburl"
)

// The built-in SERVER words and prefixes. Any other word is a URL or the name of an entry.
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

// IsURL reports whether a word is an http or https URL.
func IsURL(word string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(word), "://")
	return found && (scheme == "http" || scheme == "https")
}

// isBuiltIn reports whether a word has a built-in meaning. A config entry with that name takes precedence.
func isBuiltIn(word string) bool {
	return word == Demo || isLocalAddress(word) || strings.HasPrefix(word, GroupPrefix) || strings.HasPrefix(word, ReplayPrefix) || strings.HasPrefix(word, SocketPrefix)
}

// unnamed returns the settings for a word that does not name a config entry.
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

// isLocalAddress reports whether a word is a loopback URL without its "http://", such as localhost:8000/mcp.
func isLocalAddress(word string) bool {
	address, err := url.Parse("http://" + word)
	return err == nil && address.User == nil && address.Port() != "" && weburl.IsLoopback(address.Hostname())
}
