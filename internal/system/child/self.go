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

// FirstOutput starts a DetachedSelf command, and returns its output once it closes stdout. The process is left running, even if ctx ends first.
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
