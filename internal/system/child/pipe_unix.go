//go:build unix

package child

import (
	"cmp"
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// maxPipeSize is the most that a pipe can hold. After End, Read stops at this many bytes, because a daemon that writes
// continuously would otherwise keep the reader busy forever.
const maxPipeSize = 1 << 20

// End makes Read return the data that is already in the pipe and then io.EOF, even if some process still holds the write end.
func (p *Pipe) End() {
	_ = p.file.SetReadDeadline(time.Unix(1, 0)) // This fails only if the pipe is closed already.
}

func (p *Pipe) Read(into []byte) (int, error) {
	n, err := p.file.Read(into)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return p.readWithoutWaiting(into)
	}
	return n, err
}

func (p *Pipe) readWithoutWaiting(into []byte) (n int, err error) {
	raw, err := p.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	var readErr error
	err = raw.Control(func(fd uintptr) { n, readErr = syscall.Read(int(fd), into) })
	switch err = cmp.Or(err, readErr); {
	case errors.Is(err, syscall.EAGAIN), err == nil && (n == 0 || p.afterEnd >= maxPipeSize):
		return 0, io.EOF
	case err != nil:
		return 0, err
	}
	p.afterEnd += n
	return n, nil
}
