// Package outfile writes a file whole or not at all.
package outfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/robustio"
)

// File is a file being written beside its destination.
type File struct {
	*os.File
	destination string
}

// Create starts a file. One that it replaces passes on its permissions, and a
// symbolic link is followed, not replaced.
func Create(path string, perm fs.FileMode) (*File, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	temporary := filepath.Join(filepath.Dir(path), ".mcpq-"+rand.Text()[:10]+".tmp")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, &fs.PathError{Op: "create", Path: path, Err: errors.Unwrap(err)}
	}
	if old, err := os.Stat(path); err == nil && perm&0o077 != 0 {
		_ = file.Chmod(old.Mode().Perm()) // Some file systems have no permissions.
	}
	return &File{File: file, destination: path}, nil
}

// Finish closes the file, for a caller with many to write before it commits any.
func (f *File) Finish() error {
	if err := f.Close(); !errors.Is(err, fs.ErrClosed) {
		return err
	}
	return nil
}

// Commit puts the file in its place. On Windows, it waits a moment for whoever is reading the old one.
func (f *File) Commit() error {
	if err := f.Finish(); err != nil {
		return err
	}
	return robustio.Rename(f.Name(), f.destination)
}

// Discard removes the file, unless it was committed.
func (f *File) Discard() {
	_ = f.Close()           // It is closed already if it was committed.
	_ = os.Remove(f.Name()) // It is gone already if it was committed.
}

// Write writes a file with fill.
func Write(path string, perm fs.FileMode, fill func(*os.File) error) error {
	file, err := Create(path, perm)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := fill(file.File); err != nil {
		return err
	}
	return file.Commit()
}

// Durably is a fill for Write that also survives a power cut.
func Durably(data []byte) func(*os.File) error {
	return func(file *os.File) error {
		if _, err := file.Write(data); err != nil {
			return err
		}
		return file.Sync()
	}
}
