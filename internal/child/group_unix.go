//go:build unix

package child

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

type group struct {
	id       int
	lifeline lifeline
}

func startGroup(cmd *exec.Cmd) (group, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	line, err := startWithLifeline(cmd)
	if err != nil {
		return group{}, err
	}
	return group{id: cmd.Process.Pid, lifeline: line}, nil
}

// Signalling fails only when the group is already gone.

func (g group) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }

func (g group) kill() {
	_ = syscall.Kill(-g.id, syscall.SIGKILL)
	g.lifeline.close()
}

// Detach makes cmd outlive this process and its terminal, and hold none of its files.
func Detach(cmd *exec.Cmd) {
	closeInheritedOnExec()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
}

// Alive reports whether a process with this id is running.
func Alive(pid int) bool {
	// One that has exited can be signalled until it is reaped, which in a container may be never.
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	isZombie := bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
	return !isZombie && !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}
