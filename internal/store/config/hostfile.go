package config

// This file finds and writes the file of another program, for "config install".

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"unicode/utf8"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/system/outfile"
)

// BackupSuffix is appended to the name of a host's file to name its backup, which has the contents before the last edit.
const BackupSuffix = ".mcpq.bak"

const byteOrderMark = "\uFEFF"

func installableHosts() [][2]string {
	return [][2]string{
		{"claude-code", claudeCode}, {"claude-desktop", claudeDesktop}, {"codex", codex}, {"copilot", copilot}, {"cursor", cursor},
		{"gemini", gemini}, {"opencode", opencode}, {"vscode", vsCode}, {"windsurf", windsurf}, {"zed", zed},
	}
}

// HostWords returns the host names that the command line accepts.
func HostWords() (words []string) {
	for _, host := range installableHosts() {
		words = append(words, host[0])
	}
	return words
}

// A HostFile is a host's file, with any edits that have yet to be saved. One goroutine uses it.
type HostFile struct {
	*File
	// IsChanged is set once an edit has been saved. IsBackedUp is set if the file existed before, and so was backed up.
	IsChanged, IsBackedUp bool

	// text has no byte order mark.
	text []byte
}

// FindHostFile locates a host's user-level file, or its file in the current project if ofProject is set. It does not read the file.
func FindHostFile(hostWord string, ofProject bool) (*HostFile, error) {
	p, err := hostPlace(hostWord, ofProject)
	if err != nil {
		return nil, fault.Usage.Wrap(err)
	}
	return &HostFile{File: newFile(p, projectFolders())}, nil
}

// Preview reads the file and calls edit, which may call Install or Uninstall. It saves nothing.
func (f *HostFile) Preview(edit func() error) error {
	saved, err := outfile.ReadForEdit(f.Path)
	if err == nil {
		_, err = f.apply(saved, edit)
	}
	return err
}

// Edit is like Preview, but saves the result. It retries if the host saves the file in the meantime. If a project's file was
// trusted or had no servers, the edited file is marked as trusted.
func (f *HostFile) Edit(ctx context.Context, edit func() error) (err error) {
	change := outfile.Change{Perm: 0o600, BeforeCommit: f.backUp, Apply: func(saved []byte) ([]byte, error) { return f.apply(saved, edit) }}
	if f.project != "" {
		change.Perm = 0o666
	}
	if _, missing := os.Stat(filepath.Dir(f.Path)); missing != nil {
		if err = f.Preview(edit); err == nil { // An edit that fails leaves no folder behind.
			err = os.MkdirAll(filepath.Dir(f.Path), 0o777)
		}
	}
	if err == nil {
		f.IsChanged, err = outfile.Edit(ctx, f.Path, change)
	}
	if f.IsChanged && f.project != "" && !f.Untrusted {
		err = f.Trust()
	}
	return err
}

// apply returns the file's bytes after an edit.
func (f *HostFile) apply(saved []byte, edit func() error) ([]byte, error) {
	text := bytes.TrimPrefix(saved, []byte(byteOrderMark))
	err := errors.New(f.Path + " is not UTF-8")
	if utf8.Valid(text) {
		err = f.setText(text)
	}
	if err != nil {
		return nil, fault.Usage.Errorf("%w; the file has been left as it is; fix it and try again", err)
	}
	f.Untrusted = f.project != "" && f.Servers().Names() != nil && !f.isTrusted()
	if err := edit(); err != nil {
		return nil, err
	}
	return slices.Concat(saved[:len(saved)-len(text)], f.text), nil
}

// hostPlace returns the location of a host's file. If the host supports several, it prefers the newest location at which a file exists.
func hostPlace(word string, ofProject bool) (place, error) {
	i := slices.Index(HostWords(), word)
	if i < 0 {
		return place{}, suggest.CheckChoice(word, HostWords())
	}
	host := installableHosts()[i][1]
	all := places(nil)
	if projects := projectFolders(); ofProject {
		all = append(projectPlaces(), lateProjectPlaces()...)
		for i := 0; projects != nil && i < len(all); i++ {
			all[i].project = projects[len(projects)-1]
			all[i].path = filepath.Join(all[i].project, all[i].path)
		}
	}
	all = slices.DeleteFunc(all, func(p place) bool { return p.host != host || !filepath.IsAbs(p.path) })
	for _, p := range slices.Backward(all) {
		if isFile(p.path) {
			return p, nil
		}
	}
	switch {
	case len(all) > 0:
		return all[0], nil
	case ofProject:
		return place{}, errors.New(host + " has no file for a project; leave out --project")
	default:
		return place{}, errors.New("cannot find the home folder; set HOME")
	}
}

func (f *HostFile) setText(text []byte) error {
	document, err := parseText(f.Path, text)
	if err == nil {
		f.text, f.document, f.sections = text, document, nil
		f.switches = sync.OnceValue(func() []switches { return f.allSwitches(projectFolders()) })
		f.findSections(projectFolders())
	}
	return err
}

// Entries returns the file's servers.
func (f *HostFile) Entries() []Entry { return slices.Collect(f.entries()) }

// backUp writes the backup. It refuses to follow a symlink, since a repository could contain one under the backup's name.
func (f *HostFile) backUp(saved []byte) error {
	path := f.Path + BackupSuffix
	if f.IsBackedUp = saved != nil; !f.IsBackedUp {
		return nil
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fault.Output.Errorf("%s is in the way of the backup; remove it", path)
	}
	_ = os.Chmod(path, 0o600) // The new backup inherits the mode of any old one, so tighten that if possible.
	return outfile.WriteDurably(path, 0o600, saved)
}
