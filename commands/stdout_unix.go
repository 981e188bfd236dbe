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

// untilStdoutCloses ends ctx when the reader of a pipe or a socket goes away.
// Otherwise that would show only at the next write, which may be an hour off.
func (a *app) untilStdoutCloses(ctx context.Context) context.Context {
	if info, err := a.streams.Out.Stat(); err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return ctx
	}
	ctx, cancel := context.WithCancelCause(ctx)
	watched := []unix.PollFd{{Fd: int32(a.streams.Out.Fd()), Events: unix.POLLHUP}}
	const headStart = 50 * time.Millisecond // most commands are over by then, and need no thread for this
	time.AfterFunc(headStart, func() {
		_, err := unix.Poll(watched, -1)
		for errors.Is(err, syscall.EINTR) {
			_, err = unix.Poll(watched, -1)
		}
		if watched[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			cancel(output.WriteError(syscall.EPIPE))
		}
	})
	a.atExit(func() { cancel(nil) })
	return ctx
}
