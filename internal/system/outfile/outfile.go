// Package outfile writes all of mcpq's files. Create writes a file atomically, Append opens a file for appending, and Edit
// changes a file that other processes may be changing too. All three follow symbolic links.
package outfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/robustio"
)

// A File is an output that is being written. One goroutine uses it, and then calls Discard.
type File struct {
	*os.File
	// destination is empty for a pipe or a device, which is written into directly.
	destination string
	// mustCopy is set if a rename would change the destination's owner or group, or break its hard links.
	mustCopy bool
	isKept   bool
}

// Create opens a temporary file beside path, which Commit moves into place. A file that is replaced keeps its owner, group and
// mode. A new file gets the mode perm.
func Create(path string, perm fs.FileMode) (*File, error) {
	if IsStream(path) {
		stream, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return nil, err
		}
		return &File{File: stream}, nil
	}
	destination := Resolve(path)
	old, _ := os.Stat(destination) // On an error, treat the file as new. OpenFile below reports a real problem.
	if old != nil {
		perm = 0o600 // Nobody else may open it until it has the right group.
	}
	staged, err := os.OpenFile(filepath.Join(filepath.Dir(destination), ".mcpq-"+rand.Text()[:10]+".tmp"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, &fs.PathError{Op: "create", Path: path, Err: errors.Unwrap(err)}
	}
	f := &File{File: staged, destination: destination, mustCopy: old != nil && !takeOwner(staged, old)}
	if old != nil && !f.mustCopy {
		_ = staged.Chmod(old.Mode().Perm()) // Some file systems have no permissions.
	}
	return f, nil
}

// IsStream reports whether path is a pipe, a device, or a name such as /dev/stdout that refers to an open file descriptor.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	isDescriptor := strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/")
	return err == nil && (isDescriptor || !info.Mode().IsRegular())
}

// Resolve returns the absolute path that a symbolic link leads to, also if no file is there yet.
func Resolve(path string) string {
	const maxLinks = 40
	for range maxLinks {
		dir, name := filepath.Split(path)
		if plain, err := filepath.EvalSymlinks(cmp.Or(dir, ".")); err == nil {
			dir, path = plain+string(filepath.Separator), filepath.Join(plain, name)
		}
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if path = target; !filepath.IsAbs(target) {
			path = dir + target
		}
	}
	absolute, _ := filepath.Abs(path) // Without a current folder, opening the path says what is wrong.
	return cmp.Or(absolute, path)
}

// IsStaged reports whether writes go to a temporary file until Commit, rather than directly to a stream.
func (f *File) IsStaged() bool { return f.destination != "" }

// Finish closes the file without committing it. It is for callers that write many files before committing any.
func (f *File) Finish() error {
	if err := f.Close(); !errors.Is(err, fs.ErrClosed) {
		return err
	}
	return nil
}

// Commit moves the file to its destination. On Windows, it retries briefly while another process has the old file open.
func (f *File) Commit() error {
	switch err := f.Finish(); {
	case err != nil || !f.IsStaged():
		return err
	case f.mustCopy:
		return f.copyIntoPlace()
	default:
		return robustio.Rename(f.Name(), f.destination)
	}
}

// copyIntoPlace overwrites the destination with the staged file. That is not atomic, so if the copy fails halfway, the staged file is kept.
func (f *File) copyIntoPlace() error {
	destination, err := os.OpenFile(f.destination, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	size, err := f.CopyTo(destination)
	if err == nil {
		err = cmp.Or(destination.Truncate(size), destination.Sync())
	}
	if err = cmp.Or(err, destination.Close()); err != nil {
		f.isKept = true
		return fmt.Errorf("%w; the new contents are in %s", err, f.Name())
	}
	return nil
}

// CopyTo copies the staged contents to w.
func (f *File) CopyTo(w io.Writer) (int64, error) {
	staged, err := os.Open(f.Name())
	if err != nil {
		return 0, err
	}
	defer staged.Close()
	return io.Copy(w, staged)
}

// CommitAs gives a staged file another name, and leaves its destination as it was.
func (f *File) CommitAs(path string) error {
	if err := f.Finish(); err != nil {
		return err
	}
	return robustio.Rename(f.Name(), path)
}

// Discard removes a staged file, unless it was committed.
func (f *File) Discard() {
	_ = f.Close() // It is closed already if it was committed.
	if f.IsStaged() && !f.isKept {
		_ = os.Remove(f.Name()) // It is gone already if it was renamed.
	}
}

// Write writes a file atomically. It does not sync, so the file may not survive a power cut.
func Write(path string, perm fs.FileMode, data []byte) error {
	file, err := Create(path, perm)
	if err != nil {
		return err
	}
	defer file.Discard()
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.Commit()
}

// WriteDurably is Write for a file that must survive a power cut.
func WriteDurably(path string, perm fs.FileMode, data []byte) error {
	return writeDurablyIf(path, perm, data, func() error { return nil })
}

// writeDurablyIf is WriteDurably with a final check. It calls mayCommit once the data is on disk, and commits only if that returns nil.
func writeDurablyIf(path string, perm fs.FileMode, data []byte, mayCommit func() error) error {
	file, err := Create(path, perm)
	if err != nil {
		return err
	}
	defer file.Discard()
	if _, err = file.Write(data); err == nil && file.IsStaged() {
		err = file.Sync()
	}
	if err == nil {
		err = mayCommit()
	}
	if err == nil {
		err = file.Commit()
	}
	if err == nil && file.IsStaged() {
		SyncName(file.destination)
	}
	return err
}

// SyncName syncs the folder that contains path, so that the file's directory entry survives a power cut.
func SyncName(path string) {
	if dir, err := os.Open(filepath.Dir(Resolve(path))); err == nil {
		_, _ = dir.Sync(), dir.Close() // Windows and some file systems cannot sync a folder, and protect entries in other ways.
	}
}

// Append opens a file for appending, and creates it with mode 0600 if needed. A regular file is also opened for reading, if permitted.
func Append(path string) (*os.File, error) {
	if IsStream(path) {
		return os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if errors.Is(err, fs.ErrPermission) { // The file may be a write-only log.
		return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	}
	return file, err
}
