// Package home locates mcpq's config, cache and state folders, and reads, writes and locks the versioned JSON files in them.
package home

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
	"github.com/rogpeppe/go-internal/robustio"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/outfile"
	"mcpq/internal/wire/rawjson"
)

// FormatVersion is the version of every file that mcpq stores.
const FormatVersion = 1

// Config returns the folder for files that the user edits.
func Config() (string, error) { return folder("config", os.UserConfigDir) }

// Cache returns the folder for files that may be deleted at any time.
func Cache() (string, error) { return folder("cache", os.UserCacheDir) }

// State returns the folder for logins, trust and sessions.
func State() (string, error) { return folder("state", userStateDir) }

func folder(name string, usual func() (string, error)) (string, error) {
	if root := os.Getenv("MCPQ_HOME"); root != "" {
		return filepath.Abs(filepath.Join(root, name))
	}
	dir, err := usual()
	if err != nil {
		return "", fault.Usage.Errorf("cannot find a %s folder: %w; set MCPQ_HOME", name, err)
	}
	return filepath.Join(dir, "mcpq"), nil
}

func userStateDir() (string, error) {
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		return os.UserConfigDir()
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	dir, err := os.UserHomeDir()
	return filepath.Join(dir, ".local", "state"), err
}

// Name returns a hash of parts that is usable as a file name and reveals none of them.
func Name(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%+q", parts))
	return hex.EncodeToString(sum[:16])
}

// CheckVersion refuses a file that a newer mcpq wrote.
func CheckVersion(path string, document rawjson.Value) error {
	if version := document.Get("version"); version.Float() > FormatVersion {
		return fault.Usage.Errorf("%s has format version %s, and this mcpq reads up to %d; upgrade mcpq", path, version, FormatVersion)
	}
	return nil
}

// Load returns a stored document, or nil if there is none.
func Load(path string) (rawjson.Value, error) {
	text, err := robustio.ReadFile(path) // Windows does not open a file while it is being replaced.
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fault.Usage.Wrap(err)
	}
	document, err := rawjson.Parse(text)
	if err != nil {
		return nil, fault.Usage.Errorf("%s is damaged (%w); delete it", path, err)
	}
	return document, CheckVersion(path, document)
}

// Save writes an object durably, with the format version added. Only this user can read the file.
func Save(path string, document rawjson.Value) error {
	return write(path, document, outfile.WriteDurably)
}

// SaveQuickly is Save without fsync, for data that may be lost in a power cut.
func SaveQuickly(path string, document rawjson.Value) error {
	return write(path, document, outfile.Write)
}

func write(path string, document rawjson.Value, save func(string, fs.FileMode, []byte) error) error {
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		_ = os.Chmod(path, 0o600) // The new file inherits the mode of any old one, so tighten that if possible.
		err = save(path, 0o600, append(document.With("version", rawjson.Int(FormatVersion)), '\n'))
	}
	return Unwritable(err)
}

// Unwritable explains a failure to write one of mcpq's own files. It returns nil for nil.
func Unwritable(err error) error {
	if err == nil {
		return nil
	}
	return fault.Local.Errorf("%w; make room or allow writing there, or set MCPQ_HOME to another folder", err)
}

// Lock takes a file lock that excludes other processes, and that is released if this process exits. If it has to wait, it first
// calls waiting, which may be nil.
func Lock(ctx context.Context, path string, waiting func()) (unlock func(), err error) {
	const retry = 10 * time.Millisecond
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, Unwritable(err)
	}
	lock := flock.New(path)
	locked, err := lock.TryLock()
	if err == nil && !locked {
		if waiting != nil {
			waiting()
		}
		_, err = lock.TryLockContext(ctx, retry)
	}
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return func() { _ = lock.Unlock() }, Unwritable(err) // At worst, the lock ends with this process.
}
