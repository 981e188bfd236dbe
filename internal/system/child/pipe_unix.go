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

// maxPipeSize is the most that a pipe can hold. Reading stops there after End,
// or a daemon that writes without pause would keep the reader for ever.
const maxPipeSize = 1 << 20

// End has Read return what is in the pipe now and then io.EOF, even if some
// process still holds the other end.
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
