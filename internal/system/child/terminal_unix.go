//go:build unix

package child

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// OpenTerminal returns this process's terminal, or nil if it has none or runs in the background there.
func OpenTerminal() *os.File {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	if group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP); err != nil || group != syscall.Getpgrp() {
		tty.Close()
		return nil
	}
	return tty
}

// RunAtTerminal is Run for a command that may prompt the user. Only the foreground process group can read the terminal, so the
// command stays in this process's group.
func RunAtTerminal(ctx context.Context, spec Spec) error {
	cmd, mark := spec.command(), markVariable+"="+rand.Text()
	cmd.Env = append(cmd.Env, mark)
	var pipes streams
	err := pipes.attach(cmd, spec)
	if err == nil {
		err = cmd.Start()
	}
	if pipes.begin(); err != nil {
		pipes.finish()
		return startError(spec, err)
	}
	defer context.AfterFunc(ctx, func() {
		for _, pid := range processIDs() {
			if group, err := syscall.Getpgid(pid); err == nil && group == syscall.Getpgrp() && bytes.Contains(environmentOf(pid), []byte(mark)) {
				_ = syscall.Kill(pid, syscall.SIGTERM) // That fails only if it has ended.
			}
		}
		_ = cmd.Process.Kill() // That fails only if it has ended.
	})()
	status := cmd.Wait()
	pipes.finish()
	return cmp.Or(context.Cause(ctx), pipes.err(), status)
}
