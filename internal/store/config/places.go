package config

// This file says where the hosts keep their files.

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"mcpq/internal/system/home"
	"mcpq/internal/system/textfile"
)

// A place is where a host may have a file.
type place struct {
	host, path string
	// project is the project folder that the file belongs to. It is empty for a user-level file.
	project string
	// isLowPrecedence gives the file lower precedence than the built-in server and all places without isLowPrecedence. Supporting another place
	// in this way does not change what an existing name resolves to.
	isLowPrecedence bool
}

// ownPath returns the path of mcpq's own config file.
func ownPath() (string, error) {
	dir, err := home.Config()
	return filepath.Join(dir, "config.json"), err
}

// places returns every place, in order of precedence.
func places(projects []string) []place {
	f := findFolders()
	early, late := f.userPlaces(), f.lateUserPlaces()
	inProjects := func(dirs []string, relative []place) (found []place) {
		for _, dir := range dirs {
			for _, p := range relative {
				p.path, p.project = filepath.Join(dir, p.path), dir
				isUsers := func(u place) bool { return u.path == p.path }
				if !slices.ContainsFunc(early, isUsers) && !slices.ContainsFunc(late, isUsers) {
					found = append(found, p)
				}
			}
		}
		return found
	}
	rest := slices.Concat(inProjects(projects, lateProjectPlaces()), inProjects(foldersAbove(projects), []place{at(claudeCode, ".mcp.json")}), late)
	for i := range rest {
		rest[i].isLowPrecedence = true
	}
	return slices.Concat(inProjects(projects, projectPlaces()), early, rest)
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

func lateProjectPlaces() []place {
	return []place{
		{host: windsurf, path: ".devin/mcp_config.json"},
		{host: copilot, path: ".github/mcp.json"},
		{host: roo, path: ".roo/mcp.json"},
		{host: kiro, path: ".kiro/settings/mcp.json"},
		{host: mcporter, path: "config/mcporter.json"},
		{host: opencode, path: ".opencode/opencode.json"},
		{host: opencode, path: ".opencode/opencode.jsonc"},
	}
}

// folders holds the base folders of the hosts' config paths. A folder that cannot be determined is empty. Paths built on it are
// then relative, and onlyAbsolute drops them.
type folders struct {
	home, system string
	// dotConfig is for programs that use ~/.config on every system, including macOS. appData is the same, except that it is AppData on Windows.
	dotConfig, appData string
}

func findFolders() (f folders) {
	f.home, _ = os.UserHomeDir()     // See folders.
	f.system, _ = os.UserConfigDir() // See folders.
	f.dotConfig = f.envDirOr("XDG_CONFIG_HOME", ".config")
	if f.appData = f.dotConfig; runtime.GOOS == "windows" {
		f.appData = f.system
	}
	return f
}

// envDirOr returns the folder that an environment variable names, or else the folder usual under the home folder.
func (f folders) envDirOr(variable, usual string) string {
	return cmp.Or(os.Getenv(variable), filepath.Join(f.home, usual))
}

// envPath returns the path in an environment variable, made absolute, or "" if the variable is not set.
func envPath(variable string) (path string) {
	if path = os.Getenv(variable); path != "" {
		path, _ = filepath.Abs(path) // Without a current folder, the path is empty and is ignored.
	}
	return path
}

func (f folders) geminiHome() string { return f.envDirOr("GEMINI_CLI_HOME", "") }

func (f folders) claudeFile() string {
	return filepath.Join(f.envDirOr("CLAUDE_CONFIG_DIR", ""), ".claude.json")
}

func at(host string, path ...string) place { return place{host: host, path: filepath.Join(path...)} }

func onlyAbsolute(all ...place) []place {
	return slices.DeleteFunc(all, func(p place) bool { return !filepath.IsAbs(p.path) })
}

func (f folders) userPlaces() []place {
	ownFile, _ := ownPath() // See folders.
	zedDir := filepath.Join(f.appData, "zed")
	switch runtime.GOOS {
	case "windows":
		zedDir = filepath.Join(f.appData, "Zed")
	case "darwin": // Zed uses XDG_CONFIG_HOME only on Linux.
		zedDir = filepath.Join(f.home, ".config/zed")
	}
	return onlyAbsolute(
		at(own, ownFile),
		at(claudeCode, f.claudeFile()),
		at(claudeDesktop, f.system, "Claude/claude_desktop_config.json"),
		at(cursor, f.home, ".cursor/mcp.json"),
		at(vsCode, f.system, "Code/User/mcp.json"),
		at(windsurf, f.home, ".codeium/windsurf/mcp_config.json"),
		at(gemini, f.geminiHome(), ".gemini/settings.json"),
		at(codex, f.envDirOr("CODEX_HOME", ".codex"), "config.toml"),
		at(zed, zedDir, "settings.json"),
		at(opencode, envPath("OPENCODE_CONFIG_DIR"), "opencode.json"),
		at(opencode, envPath("OPENCODE_CONFIG_DIR"), "opencode.jsonc"),
		at(opencode, envPath("OPENCODE_CONFIG")),
		at(opencode, f.dotConfig, "opencode/opencode.json"),
		at(opencode, f.dotConfig, "opencode/opencode.jsonc"),
	)
}

func (f folders) lateUserPlaces() []place {
	extensions := filepath.Join(f.system, "Code/User/globalStorage")
	clineData := cmp.Or(os.Getenv("CLINE_DATA_DIR"), filepath.Join(f.envDirOr("CLINE_DIR", ".cline"), "data"))
	lmStudioHome, _ := textfile.ReadLine(filepath.Join(f.home, ".lmstudio-home-pointer")) // Without this file, LM Studio is in its usual folder.
	return onlyAbsolute(append(packagedPlaces(),
		at(windsurf, f.appData, "devin/mcp_config.json"),
		at(copilot, f.envDirOr("COPILOT_HOME", ".copilot"), "mcp-config.json"),
		at(cline, cmp.Or(os.Getenv("CLINE_MCP_SETTINGS_PATH"), filepath.Join(clineData, "settings/cline_mcp_settings.json"))),
		at(cline, extensions, "saoudrizwan.claude-dev/settings/cline_mcp_settings.json"),
		at(roo, extensions, "rooveterinaryinc.roo-cline/settings/mcp_settings.json"),
		at(kiro, f.envDirOr("KIRO_HOME", ".kiro"), "settings/mcp.json"),
		at(lmStudio, cmp.Or(lmStudioHome, filepath.Join(f.home, ".lmstudio")), "mcp.json"),
		at(mcporter, os.Getenv("MCPORTER_CONFIG")),
		at(mcporter, os.Getenv("XDG_CONFIG_HOME"), "mcporter/mcporter.json"),
		at(mcporter, os.Getenv("XDG_CONFIG_HOME"), "mcporter/mcporter.jsonc"),
		at(mcporter, f.home, ".mcporter/mcporter.json"),
		at(mcporter, f.home, ".mcporter/mcporter.jsonc"),
	)...)
}

// packagedPlaces returns the files of a Claude Desktop that is installed as a Windows package, which has its own AppData folder.
func packagedPlaces() (found []place) {
	if local := os.Getenv("LOCALAPPDATA"); local != "" {
		packages := filepath.Join(local, "Packages")
		names, _ := fs.Glob(os.DirFS(packages), "Claude_*") // That fails only for a bad pattern.
		for _, name := range names {
			found = append(found, at(claudeDesktop, packages, name, "LocalCache/Roaming/Claude/claude_desktop_config.json"))
		}
	}
	return found
}
