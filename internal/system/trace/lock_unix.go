//go:build unix

package trace

import (
	"errors"
	"os"
	"syscall"
)

// isOnlyWriter reports whether no other process is writing the trace. On a file system without locks, it always reports true.

func isOnlyWriter(file *os.File) bool {
	return !errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

func joinWriters(file *os.File) { _ = syscall.Flock(int(file.Fd()), syscall.LOCK_SH) }
