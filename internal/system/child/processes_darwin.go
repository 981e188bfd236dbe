package child

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// Any process may end while it is being looked at, so whatever cannot be read
// here counts as absent.

// These are SRUN and SZOMB of sys/proc.h. The first stands for a sleeping process too, since only threads have that
// state. So on macOS a process that may yet detach is always given the longest time.
const (
	stateRunning = 2
	stateZombie  = 5
)

func processIDs() (pids []int) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, process := range all {
		if process.Proc.P_pid > 0 { // To the system's calls, the kernel's own id means the caller.
			pids = append(pids, int(process.Proc.P_pid))
		}
	}
	return pids
}

func lastProcessID() int { return 0 }

func inspect(pid int) status {
	process, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return status{}
	}
	return status{parent: int(process.Eproc.Ppid), zombie: process.Proc.P_stat == stateZombie, running: process.Proc.P_stat == stateRunning}
}

// environmentOf returns the arguments too, which does a search no harm.
func environmentOf(pid int) []byte {
	environment, _ := unix.SysctlRaw("kern.procargs2", pid)
	return environment
}

// hasOpen never knows, because only libproc lists the files of another process.
func hasOpen(int, fs.FileInfo) (open, known bool) { return false, false }
