//go:build unix

package outfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
)

// takeOwner gives a file the owner and group of the one that it is to replace, and reports whether a rename will do.
func takeOwner(file *os.File, old fs.FileInfo) bool {
	stat, ok := old.Sys().(*syscall.Stat_t)
	if !ok || stat.Nlink > 1 {
		return !ok
	}
	return file.Chown(int(stat.Uid), int(stat.Gid)) == nil
}

// lockFor locks the file's folder. Every user who may edit the file can do that, and it leaves nothing behind.
func lockFor(path string) *flock.Flock {
	return flock.New(filepath.Dir(path), flock.SetFlag(os.O_RDONLY))
}
