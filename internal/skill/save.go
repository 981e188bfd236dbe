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

// Paths returns where each of the entry's files goes, within a folder of skills. It refuses one that would go anywhere else.
func (e Entry) Paths() ([]string, error) {
	paths, seen := make([]string, len(e.Files)), map[string]bool{}
	for i, f := range e.Files {
		steps := []string{e.Name()}
		for step := range strings.SplitSeq(strings.TrimPrefix(f.URI, RootOf(e.URI)+"/"), "/") {
			name, _ := url.PathUnescape(step) // One that is malformed is no name.
			steps = append(steps, name)
		}
		for _, step := range steps {
			if !isFileName(step) {
				return nil, fmt.Errorf("%q is not safe as a file's name", f.URI)
			}
		}
		// Where names differ only in case, one file would take the other's place on some disks.
		if paths[i] = filepath.Join(steps...); seen[strings.ToLower(paths[i])] {
			return nil, fmt.Errorf("it has %s twice", paths[i])
		}
		seen[strings.ToLower(paths[i])] = true
	}
	return paths, nil
}

// isFileName also refuses Git's folder, whose settings name programs that Git would run.
func isFileName(name string) bool {
	return filepath.IsLocal(name) && name != "." && !strings.ContainsAny(name, `/\`) &&
		!strings.ContainsFunc(name, unicode.IsControl) && !strings.EqualFold(strings.TrimRight(name, ". "), ".git")
}

// Save puts a skill in dir, in a folder of its name, whole or not at all. It replaces nothing, and makes nothing executable.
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
	defer func() { _ = os.RemoveAll(staging) }() // What might be left of it is hidden, and is no skill.
	for i, file := range f.Files {
		path := filepath.Join(staging, paths[i])
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), outfile.WriteDurably(path, 0o666, f.Contents[file.URI])); err != nil {
			return err
		}
	}
	return os.Rename(filepath.Join(staging, f.Name()), filepath.Join(dir, f.Name()))
}

// checkSaved lets a script be run again. Anything else that is there may be the user's own, or another server's.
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
		return fault.Output.Errorf("%s is there already, and is not this skill as it is now; remove it, or choose another folder", folder)
	}
	return nil
}
