package child

import (
	"os"

	"golang.org/x/sys/unix"
)

// IsUnread reports whether a pipe, given by its writing end, is known to hold bytes that nobody has read.
func IsUnread(pipe *os.File) bool {
	waiting := 0
	if raw, err := pipe.SyscallConn(); err == nil {
		// Nothing is known of a pipe that cannot be asked.
		_ = raw.Control(func(fd uintptr) { waiting, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return waiting > 0
}
