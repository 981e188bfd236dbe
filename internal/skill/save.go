package skill

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/outfile"
)

// Paths returns the path of each of the entry's files, relative to a folder of skills.
// It fails if a path is unsafe, for example if it would escape the skill's own folder.
func (e Entry) Paths() ([]string, error) {
	paths, seen := make([]string, len(e.Files)), map[string]bool{}
	for i, f := range e.Files {
		steps := []string{e.Name()}
		for step := range strings.SplitSeq(strings.TrimPrefix(f.URI, RootOf(e.URI)+"/"), "/") {
			name, _ := url.PathUnescape(step) // A malformed escape gives "", which isFileName refuses.
			steps = append(steps, name)
		}
		for _, step := range steps {
			if !isFileName(step) {
				return nil, fmt.Errorf("%q is not safe as a file's name", f.URI)
			}
		}
		// On a case-insensitive file system, names that differ only in case would overwrite each other.
		if paths[i] = filepath.Join(steps...); seen[strings.ToLower(paths[i])] {
			return nil, fmt.Errorf("it has %s twice", paths[i])
		}
		seen[strings.ToLower(paths[i])] = true
	}
	return paths, nil
}

// isFileName reports whether name is safe as one segment of a path. It refuses .git, because Git's config can name programs for Git to run.
func isFileName(name string) bool {
	return filepath.IsLocal(name) && name != "." && !strings.ContainsAny(name, `/\`) &&
		!strings.ContainsFunc(name, unicode.IsControl) && !strings.EqualFold(strings.TrimRight(name, ". "), ".git")
}

// Save atomically writes the skill to a subfolder of dir that is named after the skill. It never overwrites files or makes them executable.
func (f *Folder) Save(dir string) (folder string, err error) {
	paths, err := f.Paths()
	if err != nil {
		return "", err
	}
	folder = filepath.Join(dir, f.Name())
	if _, err := os.Lstat(folder); err == nil {
		return folder, f.checkSaved(dir, paths)
	}
	return folder, fault.Output.Wrap(f.write(dir, paths))
}

func (f *Folder) write(dir string, paths []string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(dir, ".mcpq-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staging) }() // A leftover staging folder is hidden, and is not loaded as a skill.
	for i, file := range f.Files {
		path := filepath.Join(staging, paths[i])
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), outfile.WriteDurably(path, 0o666, f.Contents[file.URI])); err != nil {
			return err
		}
	}
	return os.Rename(filepath.Join(staging, f.Name()), filepath.Join(dir, f.Name()))
}

// checkSaved succeeds if the existing folder holds exactly this skill, so that a script can be rerun.
// Different contents are an error, because they may belong to the user or come from another server.
func (f *Folder) checkSaved(dir string, paths []string) error {
	wanted, folder := map[string][]byte{}, filepath.Join(dir, f.Name())
	for i, file := range f.Files {
		wanted[filepath.Join(dir, paths[i])] = f.Contents[file.URI]
	}
	differs := errors.New("differs")
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, isWanted := wanted[path]
		if delete(wanted, path); !isWanted || !entry.Type().IsRegular() {
			return differs
		}
		if has, err := os.ReadFile(path); err != nil || !bytes.Equal(has, data) {
			return differs
		}
		return nil
	})
	if err != nil || len(wanted) > 0 {
		return fault.Output.Errorf("%s is there already, and differs from the server's current version of this skill; remove it, or choose another folder", folder)
	}
	return nil
}
