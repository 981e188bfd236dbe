package trace

import (
	"errors"
	"math"
	"os"

	"golang.org/x/sys/windows"
)

// isOnlyWriter reports whether no other process is writing the trace. On a file system without locks, it always reports true.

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

// lockedByte returns the offset to lock. It is far past the end of any trace, because Windows forbids writing to a locked range.
func lockedByte() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: math.MaxInt32} }
