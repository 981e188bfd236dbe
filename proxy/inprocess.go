package proxy

import (
	"context"
	"io"

	"mcpq/mcpconn"
)

// InProcess returns a target that is the stdio face, without a process. It
// lets a client of one era reach a server of the other.
func InProcess(opts Options) mcpconn.Target {
	return mcpconn.Pipe{Name: opts.Target.String(), Serve: func(ctx context.Context, in io.Reader, out io.Writer) error {
		return ServeStdio(ctx, opts, in, out)
	}}
}
