package config

// This file finds what a user has switched off in a host, other than with an entry's "disabled".

import (
	"path/filepath"
	"slices"
	"strings"

	"mcpq/internal/policy"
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
	files, paths := []switchFile{{f.Path, f.document}}, switchPaths(f.Host, projects)
	if f.named {
		paths = []string{filepath.Join(filepath.Dir(f.Path), enablementFile)}
	}
	for _, path := range paths {
		if path != f.Path && isFile(path) {
			document, _ := parse(path) // One that is broken switches nothing off, and its host says so.
			files = append(files, switchFile{path, document})
		}
	}
	for _, file := range slices.Clone(files) {
		for _, dir := range projects {
			if local := file.document.Get("projects", filepath.ToSlash(dir)); local != nil {
				files = append(files, switchFile{file.path, local})
			}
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
	return s
}

func (f *File) allSwitches(projects []string) (all []switches) {
	if f.Host == gemini || f.Host == claudeCode {
		for _, file := range f.readSwitches(projects) {
			all = append(all, f.switchesIn(file))
		}
	}
	return all
}

// SwitchedOffIn returns the file that keeps the entry's host from using it, or nothing.
func (e Entry) SwitchedOffIn() string {
	for _, s := range e.switches() {
		if slices.Contains(s.off, e.Name) || s.only != nil && !slices.Contains(s.only, e.Name) ||
			string(s.enablement.Get(strings.ToLower(strings.TrimSpace(e.Name)), "enabled")) == "false" {
			return s.path
		}
	}
	return ""
}

func hostsAllowKeys() []string {
	return []string{"enabled_tools", "includeTools", "allowedTools", "allowed_tools", "tools"}
}

func hostsDenyKeys() []string {
	return []string{"disabled_tools", "excludeTools", "disabledTools", "blockedTools", "blocked_tools"}
}

func hostsToolKeys() []string { return append(hostsAllowKeys(), hostsDenyKeys()...) }

// hostsToolRule reads the lists of exact names with which the hosts switch tools off.
func (e Entry) hostsToolRule() (rule policy.Rule) {
	for key, value := range e.raw.Members() {
		names := value.Strings()
		switch {
		case value.Kind() != rawjson.Array, slices.Contains(names, ""), slices.Contains(names, "*"):
		case key.Is("tools") && e.Host == own: // Other programs that write this format mean other things by it.
		case slices.ContainsFunc(hostsAllowKeys(), key.Is):
			rule.AllowTools = []string{}
			for _, name := range names {
				name, _, _ = strings.Cut(name, "(") // Gemini lets arguments follow.
				rule.AllowTools = append(rule.AllowTools, name)
			}
		case slices.ContainsFunc(hostsDenyKeys(), key.Is):
			rule.DenyTools = append(rule.DenyTools, names...)
		}
	}
	return rule
}
