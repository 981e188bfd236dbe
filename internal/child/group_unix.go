//go:build unix

package child

import (
	"errors"
	"os/exec"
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

// Alive reports whether there is a process with this id.
func Alive(pid int) bool { return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }
