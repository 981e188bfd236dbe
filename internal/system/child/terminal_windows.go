package child

import (
	"context"
	"os"
)

// OpenTerminal returns this process's console, or nil if it has none.
func OpenTerminal() *os.File {
	console, _ := os.OpenFile("CONIN$", os.O_RDWR, 0) // It fails where there is none.
	return console
}

// RunAtTerminal is Run, since every process of a console can read it.
func RunAtTerminal(ctx context.Context, spec Spec) error { return Run(ctx, spec) }
