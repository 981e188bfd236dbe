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

// Detach makes cmd outlive this process and its terminal, and keeps it from inheriting this process's open files.
func Detach(cmd *exec.Cmd) {
	closeInheritedOnExec()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
}

// closeInheritedOnExec keeps children from inheriting the descriptors that this process was started with, such as make's job
// server or the end of a pipe that a script waits on.
func closeInheritedOnExec() {
	dir, err := os.Open("/dev/fd")
	if err != nil { // Without /dev/fd, the descriptors cannot be listed.
		return
	}
	defer dir.Close()
	// ReadDir would also stat each entry. On macOS that fails for a kqueue, and ends the listing early.
	names, _ := dir.Readdirnames(-1) // A partial list is still useful.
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
	// A zombie still accepts signals until it is reaped, which in a container may never happen.
	return !inspect(pid).zombie && !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

// MayHaveOpen reports whether a process has a file open. If the system does not reveal that, it reports whether the process is running.
func MayHaveOpen(pid int, file fs.FileInfo) bool {
	open, known := hasOpen(pid, file)
	return open || !known && Alive(pid)
}

// A status is a process's parent and state. It is zero if the system does not provide them.
type status struct {
	parent          int
	zombie, running bool
}
