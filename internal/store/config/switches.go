package config

// This file finds what a user has switched off in a host, other than with an entry's "disabled".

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

// switchPaths needs no trust for a project's files, since they can only take servers away.
func switchPaths(host string, projects []string) (paths []string) {
	f, inProject := findFolders(), []string(nil)
	switch host {
	case gemini:
		dir := filepath.Join(f.geminiHome(), ".gemini")
		paths = []string{filepath.Join(dir, "settings.json"), filepath.Join(dir, enablementFile)}
		inProject = []string{".gemini/settings.json"}
	case claudeCode:
		paths = []string{f.claudeFile(), filepath.Join(f.movedBy("CLAUDE_CONFIG_DIR", ".claude"), "settings.json")}
		inProject = []string{".claude/settings.json", ".claude/settings.local.json"}
	case copilot:
		paths = []string{filepath.Join(f.movedBy("COPILOT_HOME", ".copilot"), "settings.json")}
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

// readSwitches goes by a named file alone, as all else does.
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
			document, _ := parse(path) // One that is broken switches nothing off, and its host says so.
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

// A switches is what a file says of the servers that are off.
type switches struct {
	path string
	// only is nil if any server may be on.
	only, off []string
	// enablement is by names in lower case.
	enablement rawjson.Value
	// overrides are the entries of a file that the host lays over this one, and tools are opencode's switches for tools.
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

// SwitchedOffIn returns the file that keeps the entry's host from using it, or nothing.
func (e Entry) SwitchedOffIn() string {
	for _, s := range e.switches() {
		if slices.Contains(s.off, e.Name) || s.only != nil && !slices.Contains(s.only, e.Name) || (Entry{raw: s.overrides.Get(e.Name)}).Disabled() ||
			string(s.enablement.Get(strings.ToLower(strings.TrimSpace(e.Name)), "enabled")) == "false" {
			return s.path
		}
	}
	return ""
}
