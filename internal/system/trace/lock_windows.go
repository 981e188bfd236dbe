package trace

import (
	"errors"
	"math"
	"os"

	"golang.org/x/sys/windows"
)

// On a file system without locks, every writer takes itself for the only one.

func isOnlyWriter(file *os.File) bool {
	return !errors.Is(lock(file, windows.LOCKFILE_EXCLUSIVE_LOCK|windows.LOCKFILE_FAIL_IMMEDIATELY), windows.ERROR_LOCK_VIOLATION)
}

func joinWriters(file *os.File) {
	_ = windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, lockedByte())
	_ = lock(file, 0)
}

func lock(file *os.File, flags uint32) error {
	return windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, lockedByte())
}

// lockedByte is far past the end of any trace, because Windows forbids writing to what is locked.
func lockedByte() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: math.MaxInt32} }
