package config

// This file has what sets one host's format apart from another's.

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
	// expandsTilde is for the command, its arguments and its folder.
	expandsTilde bool
	// toleratesUnset leaves a variable that is not set as it is written, or empty in env and headers.
	toleratesUnset bool
	// readsDotEnv takes variables from the first of its .env files too.
	readsDotEnv bool
	// splitsCommand takes a command without args for a whole command line, and runs it in the file's own folder.
	splitsCommand bool
	// merges lays a project's entry over the user's of the same name, key by key.
	merges bool
	// toolPrefix is how the host begins the names of an entry's tools, and maxToolName the longest that may then be.
	toolPrefix  string
	maxToolName int
	// wantsPlainNames is set if an entry's name may have only letters, digits, "_" and "-".
	wantsPlainNames bool
	// socketPath is the request's path on a unix:// URL that names none, if that is not mcpq's own.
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

// identify tells whose file the user named: by its name or else by its contents.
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

// sectionPath leads to the servers that are for every project.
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

// isBare reports servers at the top level. A file with a name, such as a server.json or a package.json, describes one thing, and its members only look like servers.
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

// isServer passes over what says neither what to run nor where to connect,
// such as the settings of a Zed extension.
func isServer(entry rawjson.Value) bool {
	for key, value := range entry.Members() {
		if value.Present() && slices.ContainsFunc([]string{"command", "url", "serverUrl", "httpUrl", "baseUrl", "base_url", "server"}, key.Is) {
			return true
		}
	}
	return false
}
