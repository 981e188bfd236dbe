//go:build unix

package trace

import (
	"errors"
	"os"
	"syscall"
)

// On a file system without locks, every writer takes itself for the only one.

func isOnlyWriter(file *os.File) bool {
	return !errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

func joinWriters(file *os.File) { _ = syscall.Flock(int(file.Fd()), syscall.LOCK_SH) }
