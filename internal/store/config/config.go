// Package config finds servers by name, in mcpq's own file and in those of the
// editors and agents on this machine.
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
	// Warn hears of files that cannot be read.
	Warn func(string)

	// lastGood, if set, keeps each file that was read, by its path, to stand in while that is broken.
	lastGood map[string]*File
}

// File is a config file that has servers.
type File struct {
	Path, Host string
	// Untrusted is set for a project's file that the user has not trusted as it is now.
	Untrusted bool

	// named is set for a file that the user gave by name.
	named bool
	// isSnippet is set for a stranger's text, which is no file of the user's.
	isSnippet          bool
	project, workspace string
	document           rawjson.Value
	sections           []rawjson.Value
	isLate             bool
	// switches, dotEnvs and beneath read the host's other files, when they are first needed.
	switches func() []switches
	dotEnvs  func() ([]*File, error)
	beneath  func() []*File
	// settings returns the members of the document by name, so that no entry has to search it.
	settings func() map[string]rawjson.Value
	// variables is set only for a .env file, which has nothing else. Each is K=V.
	variables []string
}

// InProject reports a file that is found only from within its project.
func (f *File) InProject() bool { return f.project != "" }

// Entry is one server in a file, with its variables not yet expanded.
type Entry struct {
	*File
	Name string
	// Shadowed is set where an entry that takes precedence has the same name, or this one only leads to such an entry.
	Shadowed bool

	raw rawjson.Value
}

// Disabled reports whether the entry is switched off.
func (e Entry) Disabled() bool {
	return e.raw.Get("disabled").True() || string(e.raw.Get("enabled")) == "false"
}

// Usable reports whether the entry's name stands for it.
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

// Find returns the usable entry with a name, or nil. It reads no further than it must.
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

// files yields an error only for a file that the user named. One of the others
// that is broken must not hide the rest.
func (f Finder) files() iter.Seq2[*File, error] {
	return func(yield func(*File, error) bool) {
		projects := projectFolders()
		if f.Only != "" {
			path, _ := filepath.Abs(f.Only) // Reading it will say what is wrong.
			file, err := f.read(place{path: path}, projects)
			yield(file, fault.Usage.Wrap(err))
			return
		}
		for _, p := range places(projects) {
			file, err := f.read(p, projects)
			switch {
			case errors.Is(err, fs.ErrNotExist) || err != nil && !isFile(p.path):
			case err != nil:
				f.Warn(err.Error())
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

// checkAgainst fails for an edit that leaves valid JSON, and is yet more likely a slip than a way to remove servers.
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
	// A repository can hold a link to a device, which would be read without end.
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
	f := &File{Path: p.path, Host: p.host, project: p.project, workspace: workspaceOf(p, projects), isLate: p.isLate}
	f.switches = sync.OnceValue(func() []switches { return f.allSwitches(projects) })
	f.settings = sync.OnceValue(func() map[string]rawjson.Value {
		byName := map[string]rawjson.Value{}
		for name, value := range f.document.Members() {
			byName[name.Text()] = value
		}
		return byName
	})
	f.beneath = sync.OnceValue(func() []*File { return f.readBeneath(projects) })
	f.dotEnvs = sync.OnceValues(func() ([]*File, error) { return readDotEnvs(projects) })
	return f
}

func workspaceOf(p place, projects []string) string {
	dir := filepath.Dir(p.path)
	userHome, _ := os.UserHomeDir() // Without a home, no folder is taken for it.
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
				if entry.Shadowed = f.isLate && entry.Name == BuiltIn || entry.bridgesItsOwnName(); isServer(entry.raw) && !yield(entry) {
					return
				}
			}
		}
	}
}
