//go:build unix

package child

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Detach makes cmd outlive this process and its terminal, and hold none of its files.
func Detach(cmd *exec.Cmd) {
	closeInheritedOnExec()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
}

// closeInheritedOnExec keeps from children the descriptors that this process was
// started with, such as make's job server or the end of a pipe that a script waits on.
func closeInheritedOnExec() {
	dir, err := os.Open("/dev/fd")
	if err != nil { // Without that folder, they cannot be known.
		return
	}
	defer dir.Close()
	// ReadDir would look at each entry too, which on macOS fails for a kqueue and ends the listing.
	names, _ := dir.Readdirnames(-1) // Those that were read are still right.
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

// Terminate asks a process to end, even one that is paused.
func Terminate(process *os.Process) error {
	return cmp.Or(process.Signal(syscall.SIGTERM), process.Signal(syscall.SIGCONT))
}

// Alive reports whether a process with this id is running.
func Alive(pid int) bool {
	// One that has exited can be signalled until it is reaped, which in a container may be never.
	return !inspect(pid).zombie && !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

// MayHaveOpen reports whether a process has a file open, or is running and the system does not tell.
func MayHaveOpen(pid int, file fs.FileInfo) bool {
	open, known := hasOpen(pid, file)
	return open || !known && Alive(pid)
}

// A status is what the system says of a process. It is zero if the system does not say.
type status struct {
	parent          int
	zombie, running bool
}
