package config

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mcpq/internal/system/home"
	"mcpq/internal/wire/rawjson"
)

// A host is a program with a config file of its own.
type host struct {
	name string
	// section is the member that holds the servers.
	section string
	syntax  syntax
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
)

const commonSection = "mcpServers"

func hostNamed(name string) host {
	switch name {
	case claudeDesktop:
		return host{name, commonSection, noVariables}
	case cursor, windsurf:
		return host{name, commonSection, editorVariables}
	case vsCode:
		return host{name, "servers", editorVariables}
	case gemini:
		return host{name, commonSection, shellVariables}
	case codex:
		return host{name, "mcp_servers", noVariables}
	case zed:
		return host{name, "context_servers", noVariables}
	case opencode:
		return host{name, "mcp", opencodeVariables}
	default:
		return host{name, commonSection, bracedVariables}
	}
}

// A place is where a host may have a file.
type place struct {
	host, path string
	// project is the folder of the project that the file came with, if it did.
	project string
}

// ownPath returns the path of mcpq's own config file.
func ownPath() (string, error) {
	dir, err := home.Config()
	return filepath.Join(dir, "config.json"), err
}

// places returns every place, in order of precedence.
func places(projects []string) []place {
	user := userPlaces()
	var all []place
	for _, dir := range projects {
		for _, p := range projectPlaces() {
			p.path, p.project = filepath.Join(dir, p.path), dir
			if !slices.ContainsFunc(user, func(u place) bool { return u.path == p.path }) {
				all = append(all, p)
			}
		}
	}
	return append(all, user...)
}

func projectPlaces() []place {
	return []place{
		{host: claudeCode, path: ".mcp.json"},
		{host: cursor, path: ".cursor/mcp.json"},
		{host: vsCode, path: ".vscode/mcp.json"},
		{host: gemini, path: ".gemini/settings.json"},
		{host: codex, path: ".codex/config.toml"},
		{host: zed, path: ".zed/settings.json"},
		{host: opencode, path: "opencode.json"},
		{host: opencode, path: "opencode.jsonc"},
	}
}

func userPlaces() []place {
	// A folder that cannot be found leaves a relative path, which is passed over.
	ownFile, _ := ownPath()
	homeDir, _ := os.UserHomeDir()
	system, _ := os.UserConfigDir()
	dotConfig := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(homeDir, ".config"))
	zedDir := filepath.Join(dotConfig, "zed")
	if runtime.GOOS == "windows" {
		zedDir = filepath.Join(system, "Zed")
	}
	at := func(host string, path ...string) place { return place{host: host, path: filepath.Join(path...)} }
	return slices.DeleteFunc([]place{
		at(own, ownFile),
		at(claudeCode, cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), homeDir), ".claude.json"),
		at(claudeDesktop, system, "Claude/claude_desktop_config.json"),
		at(cursor, homeDir, ".cursor/mcp.json"),
		at(vsCode, system, "Code/User/mcp.json"),
		at(windsurf, homeDir, ".codeium/windsurf/mcp_config.json"),
		at(gemini, homeDir, ".gemini/settings.json"),
		at(codex, cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(homeDir, ".codex")), "config.toml"),
		at(zed, zedDir, "settings.json"),
		at(opencode, dotConfig, "opencode/opencode.json"),
		at(opencode, dotConfig, "opencode/opencode.jsonc"),
	}, func(p place) bool { return !filepath.IsAbs(p.path) })
}

// projectFolders returns the current folder and, if that is another, the root of its repository.
func projectFolders() []string {
	current, err := os.Getwd()
	if err != nil {
		return nil
	}
	for dir := current; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return slices.Compact([]string{current, dir})
		}
	}
	return []string{current}
}

// identify tells whose file the user named: by its name or else by its contents.
func identify(path string, document rawjson.Value) string {
	slashed := filepath.ToSlash(path)
	for _, p := range append(projectPlaces(), place{host: claudeCode, path: ".claude.json"},
		place{host: claudeDesktop, path: "claude_desktop_config.json"}, place{host: windsurf, path: "mcp_config.json"}) {
		if strings.HasSuffix(slashed, "/"+p.path) {
			return p.host
		}
	}
	for _, name := range []string{own, vsCode, codex, zed, opencode} {
		if document.Get(hostNamed(name).section) != nil {
			return name
		}
	}
	return own
}
