//go:build unix && !linux

package child

import "os/exec"

// Only Linux lets a pipe choose its signal. Elsewhere, a child of a killed
// mcpq sees no more than the end of its input.
type lifeline struct{}

func startWithLifeline(cmd *exec.Cmd) (lifeline, error) { return lifeline{}, cmd.Start() }

func (lifeline) close() {}
