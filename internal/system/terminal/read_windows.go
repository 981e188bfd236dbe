package terminal

import (
	"context"
	"os"

	"golang.org/x/sys/windows"
)

// byteReader has Windows abort the read that is under way when ctx ends.
func byteReader(ctx context.Context, in *os.File) (next func() (byte, error), done func(), err error) {
	stop := context.AfterFunc(ctx, func() {
		_ = windows.CancelIoEx(windows.Handle(in.Fd()), nil) // This fails if no read is under way, and then none begins.
	})
	return func() (byte, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return readByte(in)
	}, func() { stop() }, nil
}
