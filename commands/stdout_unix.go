//go:build unix

package commands

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"mcpq/output"
)

// untilStdoutCloses returns a context that is cancelled when stdout is a pipe or a socket and its reader closes it. Otherwise
// the command would notice only at its next write, which may be an hour away.
func untilStdoutCloses(ctx context.Context, e *env) context.Context {
	if info, err := e.streams.Out.Stat(); err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return ctx
	}
	ctx, cancel := context.WithCancelCause(ctx)
	watched := []unix.PollFd{{Fd: int32(e.streams.Out.Fd()), Events: unix.POLLHUP}}
	// Most commands finish within this time, and so never pay for the thread that polls.
	const headStart = 50 * time.Millisecond
	time.AfterFunc(headStart, func() {
		_, err := unix.Poll(watched, -1)
		for errors.Is(err, syscall.EINTR) {
			_, err = unix.Poll(watched, -1)
		}
		if watched[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			cancel(output.WriteError(syscall.EPIPE))
		}
	})
	return ctx
}
