package child

import (
	"os/exec"
	"slices"

	"golang.org/x/sys/windows"
)

// Shell returns the argv that runs a user's command line in the shell.
func Shell(line string) []string { return []string{"cmd", "/d", "/s", "/c", line} }

// WithWord returns the argv that runs a user's command line with one extra argument, which is never interpreted as shell code.
func WithWord(line, word string) []string {
	words, _ := windows.DecomposeCommandLine(line) // That fails only on a NUL, which no variable has.
	return append(words, word)
}

// routeShell passes a command line from Shell to cmd.exe verbatim, because cmd.exe does not understand the escaping that Go would add.
func routeShell(cmd *exec.Cmd) {
	if line := cmd.Args[len(cmd.Args)-1]; slices.Equal(cmd.Args, Shell(line)) {
		cmd.SysProcAttr.CmdLine = `cmd /d /s /c "` + line + `"`
	}
}
