//go:build unix

package outfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
)

// takeOwner gives file the owner and group of old, which it is to replace. It reports whether a rename is safe, which it is not
// if old has hard links or the owner cannot be set.
func takeOwner(file *os.File, old fs.FileInfo) bool {
	stat, ok := old.Sys().(*syscall.Stat_t)
	if !ok || stat.Nlink > 1 {
		return !ok
	}
	return file.Chown(int(stat.Uid), int(stat.Gid)) == nil
}

// lockFor returns a lock on the file's folder. Every user who may edit the file can take that lock, and it leaves no lock file behind.
func lockFor(path string) *flock.Flock {
	return flock.New(filepath.Dir(path), flock.SetFlag(os.O_RDONLY))
}
