package outfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/textfile"
)

const (
	// lockTimeout is how long an edit waits for the lock that another edit holds.
	lockTimeout = 30 * time.Second
	// maxEditTries is how often an edit starts over because another program has saved the file.
	maxEditTries = 10
)

var errChanged = errors.New("another program keeps saving it; close that program, and try again")

// A Change describes an edit. Its functions are called again if another program saves the file meanwhile.
type Change struct {
	// Perm is the mode of a new file.
	Perm fs.FileMode
	// Apply returns the new contents. Old is nil if there is no file yet.
	Apply func(old []byte) ([]byte, error)
	// BeforeCommit, if set, is called once the new contents are on the disk. If it fails, the file stays as it was.
	BeforeCommit func(old []byte) error
}

// Edit applies a change to a regular file, and reports whether the contents changed. A lock serializes the edits of all mcpq
// processes, even those of different users. Other programs do not take the lock, so Edit rereads the file just before replacing
// it, and retries if it has changed.
func Edit(ctx context.Context, path string, change Change) (isChanged bool, err error) {
	unlock, err := lock(ctx, path)
	if err != nil {
		return false, err
	}
	defer unlock()
	for range maxEditTries {
		if isChanged, err = change.try(path); !errors.Is(err, errChanged) {
			return isChanged, err
		}
	}
	return false, fault.Local.Errorf("cannot edit %s: %w", path, err)
}

func lock(ctx context.Context, path string) (unlock func(), err error) {
	const retry = 5 * time.Millisecond
	ctx, cancel := context.WithTimeoutCause(ctx, lockTimeout, fault.Local.Errorf("another process has been editing %s for %s; stop it, and try again", path, lockTimeout))
	defer cancel()
	held := lockFor(Resolve(path))
	if _, err := held.TryLockContext(ctx, retry); err != nil {
		return nil, cmp.Or(context.Cause(ctx), fault.Local.Errorf("cannot edit %s: %w", path, err))
	}
	return func() { _ = held.Close() }, nil // At worst, the lock ends with this process.
}

func (c Change) try(path string) (isChanged bool, err error) {
	old, err := ReadForEdit(path)
	if err != nil {
		return false, err
	}
	text, err := c.Apply(slices.Clone(old))
	if err != nil || old != nil && bytes.Equal(text, old) {
		return false, err
	}
	err = writeDurablyIf(path, c.Perm, text, func() error {
		if c.BeforeCommit != nil {
			if err := c.BeforeCommit(old); err != nil {
				return err
			}
		}
		return checkUnchanged(path, old)
	})
	return err == nil, err
}

// checkUnchanged returns errChanged if the file no longer contains old. It also compares the file's stamp before and after the
// read, because another program can save a large file while it is being read.
func checkUnchanged(path string, old []byte) error {
	stamp := textfile.StampOf(path)
	now, err := ReadForEdit(path)
	if err == nil && (!bytes.Equal(now, old) || textfile.StampOf(path) != stamp) {
		return errChanged
	}
	return err
}

// ReadForEdit returns a regular file's exact bytes, or nil if there is no file.
func ReadForEdit(path string) ([]byte, error) {
	if IsStream(path) {
		return nil, fault.Usage.Errorf("%s is not a regular file, so it cannot be edited", path)
	}
	text, err := textfile.ReadExactly(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, fault.Usage.Wrap(err)
}
