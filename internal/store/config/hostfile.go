package config

// This file finds and writes the file of another program, for "config install".

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/system/home"
	"mcpq/internal/system/outfile"
	"mcpq/internal/system/textfile"
)

// BackupSuffix is added to a host's file's name, for its contents before the last edit.
const BackupSuffix = ".mcpq.bak"

const byteOrderMark = "\uFEFF"

func installableHosts() [][2]string {
	return [][2]string{
		{"claude-code", claudeCode}, {"claude-desktop", claudeDesktop}, {"codex", codex}, {"copilot", copilot}, {"cursor", cursor},
		{"gemini", gemini}, {"opencode", opencode}, {"vscode", vsCode}, {"windsurf", windsurf}, {"zed", zed},
	}
}

// HostWords returns the words that name a host on the command line.
func HostWords() (words []string) {
	for _, host := range installableHosts() {
		words = append(words, host[0])
	}
	return words
}

// A HostFile is a host's file, with any edits that have yet to be saved. One goroutine uses it, and then calls Close.
type HostFile struct {
	*File
	// saved is nil if there is no such file yet. Text has no byte order mark.
	saved, text []byte
	unlock      func()
}

// OpenHostFile reads the user's file of a host, or the current project's. Other edits by mcpq wait until it is closed.
func OpenHostFile(ctx context.Context, hostWord string, ofProject bool) (*HostFile, error) {
	p, err := hostPlace(hostWord, ofProject)
	if err != nil {
		return nil, fault.Usage.Wrap(err)
	}
	state, err := home.State()
	if err != nil {
		return nil, err
	}
	f := &HostFile{File: newFile(p, projectFolders())}
	if f.unlock, err = home.Lock(ctx, filepath.Join(state, "config.lock"), nil); err != nil {
		return nil, err
	}
	if err := f.load(); err != nil {
		f.Close()
		return nil, fault.Usage.Errorf("%w; mend the file first, which has been left as it is", err)
	}
	return f, nil
}

// Close lets other edits go ahead.
func (f *HostFile) Close() { f.unlock() }

// hostPlace prefers, of a host's several names for its file, the newest that is there.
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

func (f *HostFile) load() error {
	info, err := os.Stat(f.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return f.setText(nil)
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New(f.Path + " is not a regular file")
	}
	if f.saved, err = textfile.ReadExactly(f.Path); err != nil {
		return err
	}
	if !utf8.Valid(f.saved) {
		return errors.New(f.Path + " is not UTF-8")
	}
	err = f.setText(bytes.TrimPrefix(f.saved, []byte(byteOrderMark)))
	f.Untrusted = f.project != "" && err == nil && f.Servers().Names() != nil && !f.isTrusted()
	return err
}

func (f *HostFile) setText(text []byte) error {
	document, err := parseText(f.Path, text)
	if err == nil {
		f.text, f.document, f.sections = text, document, nil
		f.findSections(projectFolders())
	}
	return err
}

// Entries returns the file's servers.
func (f *HostFile) Entries() []Entry { return slices.Collect(f.entries()) }

// Save reports whether there was anything to write, and whether that replaced a file, which then has a backup.
// A project's file that was trusted, or had no servers, is trusted with the edit.
func (f *HostFile) Save() (changed, backedUp bool, err error) {
	text := f.text
	if bytes.HasPrefix(f.saved, []byte(byteOrderMark)) {
		text = append([]byte(byteOrderMark), text...)
	}
	if bytes.Equal(text, f.saved) {
		return false, false, nil
	}
	perm := fs.FileMode(0o666) // A file that is there keeps its own.
	if f.saved != nil {
		err = writeBackup(f.Path+BackupSuffix, f.saved)
	} else if err = os.MkdirAll(filepath.Dir(f.Path), 0o777); f.project == "" {
		perm = 0o600
	}
	if err == nil {
		err = outfile.Write(f.Path, perm, outfile.Durably(text))
	}
	if err == nil && f.project != "" && !f.Untrusted {
		err = f.Trust()
	}
	return true, f.saved != nil, fault.Output.Wrap(err)
}

// writeBackup does not follow a link, which a repository could hold under that name.
func writeBackup(path string, text []byte) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New(path + " is in the way of the backup; remove it")
	}
	return outfile.Write(path, 0o600, outfile.Durably(text))
}
