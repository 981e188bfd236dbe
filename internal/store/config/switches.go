package config

// This file finds the servers that a user has disabled in a host's settings, other than with the entry's own "disabled" key.

import (
	"path/filepath"
	"slices"
	"strings"

	"mcpq/internal/wire/rawjson"
)

// A switchFile is a file of a host that may say which of its servers are off.
type switchFile struct {
	path     string
	document rawjson.Value
}

// switchPaths returns the files in which a host may disable servers. A project's files need no trust here, since they can only disable servers.
func switchPaths(host string, projects []string) (paths []string) {
	f, inProject := findFolders(), []string(nil)
	switch host {
	case gemini:
		dir := filepath.Join(f.geminiHome(), ".gemini")
		paths = []string{filepath.Join(dir, "settings.json"), filepath.Join(dir, enablementFile)}
		inProject = []string{".gemini/settings.json"}
	case claudeCode:
		paths = []string{f.claudeFile(), filepath.Join(f.envDirOr("CLAUDE_CONFIG_DIR", ".claude"), "settings.json")}
		inProject = []string{".claude/settings.json", ".claude/settings.local.json"}
	case copilot:
		paths = []string{filepath.Join(f.envDirOr("COPILOT_HOME", ".copilot"), "settings.json")}
	case codex, opencode:
		for _, p := range slices.Backward(places(projects)) {
			if p.host == host {
				paths = append(paths, p.path)
			}
		}
	}
	for _, dir := range projects {
		for _, name := range inProject {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

const enablementFile = "mcp-server-enablement.json"

// readSwitches reads the files that may disable f's servers. For a file that the user named, it ignores the host's usual
// locations, and reads only that file and the enablement file beside it.
func (f *File) readSwitches(projects []string) []switchFile {
	var files []switchFile
	paths := switchPaths(f.Host, projects)
	if f.named {
		paths = []string{filepath.Join(filepath.Dir(f.Path), enablementFile)}
	}
	if !slices.Contains(paths, f.Path) {
		paths = append([]string{f.Path}, paths...)
	}
	for _, path := range paths {
		if path == f.Path {
			files = append(files, switchFile{path, f.document})
		} else if isFile(path) {
			document, _ := parse(path) // A broken file disables nothing, and its host reports the error.
			files = append(files, switchFile{path, document})
		}
	}
	for _, file := range slices.Clone(files) {
		for _, local := range ofProject(file.document, projects) {
			files = append(files, switchFile{file.path, local})
		}
	}
	return files
}

// A switches holds one file's settings for disabling servers and tools.
type switches struct {
	path string
	// only is an allowlist of server names, or nil to allow all. off lists the disabled servers.
	only, off []string
	// enablement is the contents of Gemini CLI's enablementFile, keyed by server name in lower case.
	enablement rawjson.Value
	// overrides are entries that the host merges over those of the config file. tools are opencode's switches for tools.
	overrides rawjson.Value
	tools     []toolSwitch
}

func (f *File) switchesIn(file switchFile) switches {
	s, lists := switches{path: file.path}, map[string][]string{}
	for key, value := range file.document.Members() {
		if key.Is("mcp") {
			lists["excludeMCPServers"], lists["allowMCPServers"] = value.Get("excluded").Strings(), value.Get("allowed").Strings()
		} else if value.Kind() == rawjson.Array {
			lists[key.Text()] = value.Strings()
		}
	}
	s.only, s.off = lists["allowMCPServers"], slices.Concat(lists["excludeMCPServers"], lists["disabledMcpServers"])
	if filepath.Base(f.Path) == ".mcp.json" {
		s.off = append(s.off, lists["disabledMcpjsonServers"]...)
	}
	if filepath.Base(file.path) == enablementFile {
		s.enablement = file.document
	}
	if f.Host == opencode {
		s.tools = toolSwitchesIn(file.document)
	}
	return s
}

func (f *File) allSwitches(projects []string) (all []switches) {
	if !slices.Contains([]string{gemini, claudeCode, copilot, codex, opencode}, f.Host) {
		return nil
	}
	isAbove := false
	for _, file := range f.readSwitches(projects) {
		s := f.switchesIn(file)
		if isAbove && hostNamed(f.Host).merges {
			s.overrides = file.document.Get((&File{Host: f.Host, document: file.document}).sectionPath()...)
		}
		all, isAbove = append(all, s), isAbove || file.path == f.Path
	}
	return all
}

// SwitchedOffIn returns the path of the file that disables the entry in its host, or "" if there is none.
func (e Entry) SwitchedOffIn() string {
	for _, s := range e.switches() {
		if slices.Contains(s.off, e.Name) || s.only != nil && !slices.Contains(s.only, e.Name) || (Entry{raw: s.overrides.Get(e.Name)}).Disabled() ||
			string(s.enablement.Get(strings.ToLower(strings.TrimSpace(e.Name)), "enabled")) == "false" {
			return s.path
		}
	}
	return ""
}

// IsOffInAProject reports whether the entry's file disables it for any project, as Claude Code's can.
func (e Entry) IsOffInAProject() bool {
	for _, project := range e.document.Get("projects").Members() {
		if slices.Contains(project.Get("disabledMcpServers").Strings(), e.Name) {
			return true
		}
	}
	return false
}
