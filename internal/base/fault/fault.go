// Package fault classifies errors into kinds, each with an exit code for scripts. It also records whether a failed request may
// have run, and what a remote caller may be told about the error.
package fault

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// Kind names a class of failure. Its text appears in JSON errors.
type Kind string

// The kinds of failure.
const (
	Failed Kind = "tool"
	// Unknown means that an earlier run was about to make a call, and it is not known whether the call was made.
	Unknown     Kind = "unknown"
	Usage       Kind = "usage"
	Local       Kind = "local"
	Connection  Kind = "connection"
	Protocol    Kind = "protocol"
	Auth        Kind = "auth"
	RPC         Kind = "rpc"
	Input       Kind = "input"
	Timeout     Kind = "timeout"
	Output      Kind = "output"
	Interrupted Kind = "interrupted"
	Terminated  Kind = "terminated"
	BrokenPipe  Kind = "broken-pipe"
)

// ExitCode is the status with which a command ends on this kind of failure.
func (k Kind) ExitCode() int {
	switch k {
	case Failed, Unknown:
		return 1
	case Usage, Local:
		return 2
	case Auth:
		return 4
	case RPC:
		return 5
	case Input:
		return 6
	case Timeout:
		return 7
	case Output:
		return 8
	case Interrupted:
		return 130
	case BrokenPipe:
		return 141
	case Terminated:
		return 143
	default:
		return 3
	}
}

// Errorf formats an error of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return k.Wrap(fmt.Errorf(format, args...))
}

// Wrap gives err this kind. It returns nil for nil.
func (k Kind) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return &classified{error: err, kind: k}
}

// Classified is an error that knows its kind.
type Classified interface {
	error
	Kind() Kind
}

// KindOf returns the outermost kind in err's chain. An unclassified error is Timeout for an expired deadline, Local for a
// problem with this machine's files or resources, and Connection otherwise.
func KindOf(err error) Kind {
	if known, ok := errors.AsType[Classified](err); ok {
		return known.Kind()
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return Timeout
	case isLocal(err):
		return Local
	default:
		return Connection
	}
}

// isLocal reports whether err is a file error, or means that this machine is out of file descriptors or memory.
func isLocal(err error) bool {
	_, isPath := errors.AsType[*fs.PathError](err)
	_, isRename := errors.AsType[*os.LinkError](err)
	errno, _ := errors.AsType[syscall.Errno](err)
	return isPath || isRename || errno == syscall.EMFILE || errno == syscall.ENFILE || errno == syscall.ENOMEM
}

type classified struct {
	error
	kind Kind
}

func (c *classified) Kind() Kind    { return c.kind }
func (c *classified) Unwrap() error { return c.error }
