//go:build unix

package child

import (
	"os"
	"strconv"
	"syscall"
)

// closeInheritedOnExec keeps from children the descriptors that this process was
// started with, such as make's job server or the end of a pipe that a script waits on.
func closeInheritedOnExec() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}
