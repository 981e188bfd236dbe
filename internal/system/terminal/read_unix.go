//go:build unix

package terminal

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// byteReader returns a function that reads one byte, and that stops waiting when ctx ends. The function reads only once input
// is ready. Making the file non-blocking would be simpler, but the shell shares that setting. It uses select, because poll does
// not work on a terminal on macOS.
func byteReader(ctx context.Context, in *os.File) (next func() (byte, error), done func(), err error) {
	woken, wake, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, func() { wake.Close() })
	input, ended := int(in.Fd()), int(woken.Fd())
	next = func() (byte, error) {
		if err := awaitEither(input, ended); err != nil || ctx.Err() != nil {
			return 0, errors.Join(err, ctx.Err())
		}
		return readByte(in)
	}
	return next, func() {
		stop()
		wake.Close()
		woken.Close()
	}, nil
}

func awaitEither(a, b int) error {
	const selectLimit = 1024
	if a < 0 {
		return os.ErrClosed
	}
	if max(a, b) >= selectLimit {
		return retryInterrupted(func() (int, error) {
			return unix.Poll([]unix.PollFd{{Fd: int32(a), Events: unix.POLLIN}, {Fd: int32(b), Events: unix.POLLIN}}, -1)
		})
	}
	return retryInterrupted(func() (int, error) {
		var readable unix.FdSet
		readable.Set(a)
		readable.Set(b)
		return unix.Select(max(a, b)+1, &readable, nil, nil, nil)
	})
}

func retryInterrupted(call func() (int, error)) error {
	for {
		if _, err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
