package child

import (
	"context"
	"io"
	"os"
	"os/exec"

	"mcpq/internal/base/wait"
)

// DetachedSelf returns a command that runs this program again, and may outlive it.
func DetachedSelf(args []string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, args...)
	Detach(cmd)
	return cmd, nil
}

// FirstOutput starts a DetachedSelf, and returns what that writes until it closes its
// stdout. The process is left to end by itself, also if ctx ends first.
func FirstOutput(ctx context.Context, args []string) ([]byte, error) {
	cmd, err := DetachedSelf(args)
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	return wait.Do(ctx, func() ([]byte, error) { return io.ReadAll(stdout) })
}
