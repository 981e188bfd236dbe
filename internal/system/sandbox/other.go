//go:build !linux || !(amd64 || arm64)

package sandbox

import (
	"errors"
	"os/exec"
)

var errNotLinux = errors.New("it needs Linux, on amd64 or arm64")

func landlockVersion() (int, error) { return 0, errNotLinux }

// Start fails, since there is no sandbox on this system.
func (p *Policy) Start(*exec.Cmd, func() error) (cleanUp func(), err error) {
	_, err = p.Check()
	return nil, err
}

// RunHelper fails, since there is no sandbox on this system.
func RunHelper() error { return errNotLinux }
