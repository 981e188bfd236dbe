package terminal

import (
	"context"
	"os"

	"golang.org/x/sys/windows"
)

// byteReader returns a function that reads one byte. When ctx ends, it asks Windows to cancel the read in progress.
func byteReader(ctx context.Context, in *os.File) (next func() (byte, error), done func(), err error) {
	stop := context.AfterFunc(ctx, func() {
		_ = windows.CancelIoEx(windows.Handle(in.Fd()), nil) // This fails if no read is in progress. The check below stops later reads.
	})
	return func() (byte, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return readByte(in)
	}, func() { stop() }, nil
}
