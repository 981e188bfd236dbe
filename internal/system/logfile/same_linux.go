package logfile

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// isAt reports whether path still refers to file. Unlike os.Stat, it does not request timestamps. Once those have been read,
// Linux gives the next write a fresh timestamp, which makes that write 50% slower.
func isAt(path string, file os.FileInfo) bool {
	var now unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO, &now) != nil {
		return false // Opening the path again either works or says what is wrong.
	}
	opened, ok := file.Sys().(*syscall.Stat_t)
	return ok && now.Ino == opened.Ino && unix.Mkdev(now.Dev_major, now.Dev_minor) == uint64(opened.Dev) //nolint:unconvert // It is narrower on MIPS.
}
