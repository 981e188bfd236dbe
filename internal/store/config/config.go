// Package config finds servers by name, in mcpq's own config file and in the files of the editors and agents on this machine.
// It expands the variables of their entries, tracks which project files the user trusts, and edits the files. It connects to no
// server; package target does that.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"sync"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/home"
	"mcpq/internal/wire/rawjson"
)

// BuiltIn is the name of mcpq's own server.
const BuiltIn = "demo"

// Finder reads config files.
type Finder struct {
	// Only, if set, is the one file to use.
	Only string
	// Warn is called for each file that cannot be read.
	Warn func(string)

	// lastGood, if set, holds the last valid version of each file, by path. That version is used while the file is broken.
	lastGood map[string]*File
}

// File is a config file that has servers.
type File struct {
	Path, Host string
	// Untrusted is set for a project's file whose current contents the user has not trusted.
	Untrusted bool

	// named is set for a file that the user specified explicitly, as with --config.
	named bool
	// isSnippet is set for third-party text, such as an example from a README, rather than one of the user's files.
	isSnippet          bool
	project, workspace string
	document           rawjson.Value
	sections           []rawjson.Value
	isLowPrecedence    bool
	// ownFileErr is set if mcpq's own file has precedence over this one, and cannot be read.
	ownFileErr error
	// switches, dotEnvs and beneath lazily read the host's related files: those that disable servers, .env files, and those to merge with.
	switches   func() []switches
	dotEnvs    func() ([]*File, error)
	mergeBases func() []*File
	// settings returns an index of the document's top-level members, so that each entry need not scan the document.
	settings func() map[string]rawjson.Value
	// variables is set only for a .env file, which has no document. Each is K=V.
	variables []string
}

// InProject reports whether the file belongs to a project, and so is found only from within that project's folders.
func (f *File) InProject() bool { return f.project != "" }

// Entry is one server in a file, with its variables not yet expanded.
type Entry struct {
	*File
	Name string
	// Shadowed is set if an entry with higher precedence has the same name, or if this entry only runs mcpq's bridge for its own name.
	Shadowed bool

	raw rawjson.Value
}

// Disabled reports whether the entry is switched off.
func (e Entry) Disabled() bool {
	return e.raw.Get("disabled").True() || string(e.raw.Get("enabled")) == "false"
}

// Usable reports whether a lookup of the entry's name may resolve to this entry.
func (e Entry) Usable() bool { return !e.Untrusted && !e.Disabled() && !e.Shadowed }

// All returns every entry, in order of precedence.
func (f Finder) All() ([]Entry, error) {
	var all []Entry
	taken := map[string]bool{}
	for file, err := range f.files() {
		if err != nil {
			return nil, err
		}
		for entry := range file.entries() {
			entry.Shadowed = entry.Shadowed || taken[entry.Name]
			taken[entry.Name] = taken[entry.Name] || entry.Usable()
			all = append(all, entry)
		}
	}
	return all, nil
}

// Find returns the usable entry with the given name, or nil. It stops reading files at the first match.
func (f Finder) Find(name string) (*Entry, error) {
	for file, err := range f.files() {
		if err != nil {
			return nil, err
		}
		for entry := range file.entries() {
			if entry.Name == name && entry.Usable() {
				return &entry, nil
			}
		}
	}
	return nil, nil
}

// files yields the config files in order of precedence. It yields an error only for a file that the user named. Any other
// broken file causes a warning, so that it does not hide the remaining files. But if mcpq's own file is broken, the entries after it
// cannot be resolved, since that file may have replaced them with entries that have rules.
func (f Finder) files() iter.Seq2[*File, error] {
	return func(yield func(*File, error) bool) {
		projects := projectFolders()
		if f.Only != "" {
			path, _ := filepath.Abs(f.Only) // Reading it will say what is wrong.
			file, err := f.read(place{path: path}, projects)
			yield(file, fault.Usage.Wrap(err))
			return
		}
		var ownFileErr error
		for _, p := range places(projects) {
			file, err := f.read(p, projects)
			if err == nil {
				file.ownFileErr = ownFileErr
			}
			switch {
			case errors.Is(err, fs.ErrNotExist) || err != nil && !isFile(p.path):
			case err != nil:
				if f.Warn(err.Error()); p.host == own {
					ownFileErr = fmt.Errorf(`%s cannot be read, and may have rules for this name; mend it with "mcpq config edit"`, p.path)
				}
			case !yield(file, nil):
				return
			}
		}
	}
}

func (f Finder) read(p place, projects []string) (*File, error) {
	file, err := read(p, projects)
	last := f.lastGood[p.path]
	if err == nil && last != nil {
		err = file.checkAgainst(last)
	}
	switch {
	case err == nil && f.lastGood != nil:
		f.lastGood[p.path] = file
	case last != nil && (f.Only != "" || !errors.Is(err, fs.ErrNotExist)):
		f.Warn(err.Error() + StaysInUse)
		last.Untrusted = last.project != "" && !last.isTrusted()
		return last, nil
	}
	return file, err
}

// checkAgainst rejects an edit since last that is valid but probably accidental: the file is empty, or an entry lost its command or URL.
func (f *File) checkAgainst(last *File) error {
	before := last.document.Get(last.sectionPath()...)
	if info, err := os.Stat(f.Path); err == nil && info.Size() == 0 && hasServers(before) {
		return fmt.Errorf("%s is empty", f.Path)
	}
	for name, now := range f.document.Get(f.sectionPath()...).Members() {
		if now.Kind() == rawjson.Object && !isServer(now) && isServer(before.Get(name.Text())) {
			return fmt.Errorf(`%s: server %s has no "command" or "url"`, f.Path, name)
		}
	}
	return nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func read(p place, projects []string) (*File, error) {
	// A repository could contain a symlink to a device, and reading that would never end.
	if p.project != "" && !isFile(p.path) {
		return nil, fs.ErrNotExist
	}
	document, err := parse(p.path)
	if err != nil {
		return nil, err
	}
	named := p.host == ""
	if named {
		p.host = identify(p.path, document)
	}
	if p.host == own {
		if err := home.CheckVersion(p.path, document); err != nil {
			return nil, err
		}
	}
	file := newFile(p, projects)
	file.named, file.document = named, document
	file.findSections(projects)
	file.Untrusted = p.project != "" && !file.isTrusted()
	return file, nil
}

func newFile(p place, projects []string) *File {
	f := &File{Path: p.path, Host: p.host, project: p.project, workspace: workspaceOf(p, projects), isLowPrecedence: p.isLowPrecedence}
	f.switches = sync.OnceValue(func() []switches { return f.allSwitches(projects) })
	f.settings = sync.OnceValue(func() map[string]rawjson.Value {
		byName := map[string]rawjson.Value{}
		for name, value := range f.document.Members() {
			byName[name.Text()] = value
		}
		return byName
	})
	f.mergeBases = sync.OnceValue(func() []*File { return f.readBeneath(projects) })
	f.dotEnvs = sync.OnceValues(func() ([]*File, error) { return readDotEnvs(projects) })
	return f
}

func workspaceOf(p place, projects []string) string {
	dir := filepath.Dir(p.path)
	userHome, _ := os.UserHomeDir() // Without a home, the comparison below never matches.
	switch name := filepath.Base(dir); {
	case hostNamed(p.host).splitsCommand:
		return dir
	case p.project != "":
		return p.project
	case (name == ".vscode" || name == ".cursor") && filepath.Dir(dir) != userHome:
		return filepath.Dir(dir)
	case len(projects) > 0:
		return projects[len(projects)-1]
	default:
		return dir
	}
}

func (f *File) findSections(projects []string) {
	for _, local := range ofProject(f.document, projects) {
		if servers := local.Get(commonSection); servers != nil && f.project == "" {
			f.sections = append(f.sections, servers)
		}
	}
	f.sections = append(f.sections, f.document.Get(f.sectionPath()...))
}

func (f *File) entries() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, section := range f.sections {
			for name, raw := range section.Members() {
				entry := Entry{File: f, Name: name.Text(), raw: f.merged(name.Text(), raw)}
				if entry.Shadowed = f.isLowPrecedence && entry.Name == BuiltIn || entry.bridgesItsOwnName(); isServer(entry.raw) && !yield(entry) {
					return
				}
			}
		}
	}
}
