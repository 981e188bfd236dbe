package child

import (
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// lifelineSlot puts the descriptor above those that shell scripts use.
const lifelineSlot = 16

// A lifeline kills a process group when this process dies, however it dies.
//
// It is a pipe. The child inherits the reading end, which is set to signal the
// group with KILL on any event, and the only event there can be is the closing
// of the writing end. Pdeathsig would reach only the direct child, which is
// often just npx or sh.
type lifeline struct{ writer *os.File }

func startWithLifeline(cmd *exec.Cmd) (lifeline, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return lifeline{}, err
	}
	reader := os.NewFile(uintptr(ends[0]), "lifeline")
	defer reader.Close()
	line := lifeline{os.NewFile(uintptr(ends[1]), "lifeline")}

	cmd.ExtraFiles = append(make([]*os.File, lifelineSlot), reader)
	if err := cmd.Start(); err != nil {
		line.close()
		return lifeline{}, err
	}
	// A sandbox may refuse these. The orderly ways of stopping still work there.
	_, _ = unix.FcntlInt(reader.Fd(), unix.F_SETOWN, -cmd.Process.Pid)
	_, _ = unix.FcntlInt(reader.Fd(), unix.F_SETSIG, int(unix.SIGKILL))
	_, _ = unix.FcntlInt(reader.Fd(), unix.F_SETFL, unix.O_ASYNC)
	return line, nil
}

func (l lifeline) close() { _ = l.writer.Close() }
