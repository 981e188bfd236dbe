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
func untilStdoutCloses(ctx context.Context, e *env) context.Context {
	if info, err := e.streams.Out.Stat(); err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return ctx
	}
	ctx, cancel := context.WithCancelCause(ctx)
	watched := []unix.PollFd{{Fd: int32(e.streams.Out.Fd()), Events: unix.POLLHUP}}
	// Most commands are over within this time, and then need no thread for the watch.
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
