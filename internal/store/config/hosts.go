package config

// This file describes the differences between the hosts' config formats.

import (
	"path/filepath"
	"slices"
	"strings"

	"mcpq/internal/wire/rawjson"
)

// A host is a program with a config file of its own.
type host struct {
	// section is the member that holds the servers.
	section string
	syntax  syntax
	// mayBeBare lets a file without that member have its servers at the top level, as a plugin's does.
	mayBeBare bool
	// expandsTilde expands a leading ~ in the command, its arguments and its folder.
	expandsTilde bool
	// toleratesUnset makes an unset variable no error. It stays as written, except in env and headers, where it expands to "".
	toleratesUnset bool
	// readsDotEnv also takes variables from the first .env file that is found.
	readsDotEnv bool
	// splitsCommand treats a command without args as a whole command line, and runs commands in the config file's folder.
	splitsCommand bool
	// merges overlays a project's entry on the user's entry of the same name, key by key.
	merges bool
	// toolPrefix is the format of the prefix that the host adds to an entry's tool names. maxToolName limits the length of a prefixed name.
	toolPrefix  string
	maxToolName int
	// wantsPlainNames is set if an entry's name may have only letters, digits, "_" and "-".
	wantsPlainNames bool
	// socketPath is the HTTP path for a unix:// URL that gives none. It is set only if the host's default differs from mcpq's.
	socketPath string
}

// The names of the hosts.
const (
	own           = "mcpq"
	claudeCode    = "Claude Code"
	claudeDesktop = "Claude Desktop"
	cursor        = "Cursor"
	vsCode        = "VS Code"
	windsurf      = "Windsurf"
	gemini        = "Gemini CLI"
	codex         = "Codex"
	zed           = "Zed"
	opencode      = "opencode"
	copilot       = "Copilot CLI"
	cline         = "Cline"
	roo           = "Roo Code"
	kiro          = "Kiro"
	lmStudio      = "LM Studio"
	mcporter      = "mcporter"
)

const commonSection = "mcpServers"

func hostNamed(name string) host {
	switch name {
	case own:
		return host{section: commonSection, syntax: ownVariables}
	case claudeCode:
		return host{section: commonSection, syntax: bracedVariables, mayBeBare: true, toolPrefix: "mcp__%s__", maxToolName: 64}
	case copilot:
		return host{section: commonSection, syntax: bracedVariables, mayBeBare: true, toolPrefix: "%s-", maxToolName: 64}
	case cursor:
		return host{section: commonSection, syntax: editorVariables, toolPrefix: "%s:", maxToolName: 60}
	case claudeDesktop, lmStudio:
		return host{section: commonSection, syntax: noVariables}
	case windsurf, cline, roo:
		return host{section: commonSection, syntax: editorVariables}
	case vsCode:
		return host{section: "servers", syntax: editorVariables, expandsTilde: true, socketPath: "/"}
	case gemini:
		return host{section: commonSection, syntax: shellVariables, toleratesUnset: true, readsDotEnv: true}
	case codex:
		return host{section: "mcp_servers", syntax: noVariables, merges: true, wantsPlainNames: true}
	case zed:
		return host{section: "context_servers", syntax: noVariables}
	case opencode:
		return host{section: "mcp", syntax: opencodeVariables, merges: true, toolPrefix: "%s_", maxToolName: 64}
	case mcporter:
		return host{section: commonSection, syntax: mcporterVariables, expandsTilde: true, splitsCommand: true}
	default:
		return host{section: commonSection, syntax: bracedVariables}
	}
}

// identify guesses which host a file given by the user belongs to, from its name or else from its contents.
func identify(path string, document rawjson.Value) string {
	slashed := filepath.ToSlash(path)
	for _, p := range append(projectPlaces(), place{host: claudeCode, path: ".claude.json"}, place{host: gemini, path: "gemini-extension.json"},
		place{host: claudeDesktop, path: "claude_desktop_config.json"}, place{host: windsurf, path: "mcp_config.json"},
		place{host: copilot, path: "mcp-config.json"}, place{host: mcporter, path: "mcporter.json"}, place{host: mcporter, path: "mcporter.jsonc"}) {
		if strings.HasSuffix(slashed, "/"+p.path) {
			return p.host
		}
	}
	for _, name := range []string{own, vsCode, codex, zed, opencode} {
		if document.Get(hostNamed(name).section) != nil {
			return name
		}
	}
	if isBare(document) {
		return claudeCode
	}
	return own
}

// sectionPath returns the JSON path of the file's main section of servers, as opposed to its per-project sections.
func (f *File) sectionPath() []string {
	h := hostNamed(f.Host)
	switch nested := f.document.Get(h.section, "servers"); {
	case f.Host == opencode && nested != nil && !isServer(nested):
		return []string{h.section, "servers"} // This is how opencode 2 writes it.
	case h.mayBeBare && (f.named || f.project != "") && f.document.Get(h.section) == nil && isBare(f.document):
		return nil
	default:
		return []string{h.section}
	}
}

// isBare reports whether a document has servers at its top level. A document with a "name", such as a server.json or a
// package.json, does not count: it describes a single thing, and its members only look like servers.
func isBare(document rawjson.Value) bool {
	return document.Get("name").Kind() != rawjson.String && hasServers(document)
}

func hasServers(section rawjson.Value) bool {
	for _, entry := range section.Members() {
		if isServer(entry) {
			return true
		}
	}
	return false
}

// isServer reports whether an entry says what to run or where to connect. Other entries, such as the settings of a Zed extension, do not.
func isServer(entry rawjson.Value) bool {
	for key, value := range entry.Members() {
		if value.Present() && slices.ContainsFunc([]string{"command", "url", "serverUrl", "httpUrl", "baseUrl", "base_url", "server"}, key.Is) {
			return true
		}
	}
	return false
}
