package logfile

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// isAt reports whether a file is still the one at its path. It asks for no times, as os.Stat
// would: once they have been seen, Linux gives the next write a new one, which takes half as long again.
func isAt(path string, file os.FileInfo) bool {
	var now unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO, &now) != nil {
		return false // Opening the path again either works or says what is wrong.
	}
	opened, ok := file.Sys().(*syscall.Stat_t)
	return ok && now.Ino == opened.Ino && unix.Mkdev(now.Dev_major, now.Dev_minor) == uint64(opened.Dev) //nolint:unconvert // It is narrower on MIPS.
}
