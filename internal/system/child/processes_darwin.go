package child

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// Any process may end while it is being looked at, so whatever cannot be read
// here counts as absent.

// These are SRUN and SZOMB from sys/proc.h. SRUN also covers a sleeping process, since only threads have a sleeping state. So
// on macOS, stopLeftovers always waits the maximum time for a process that may still detach.
const (
	stateRunning = 2
	stateZombie  = 5
)

func processIDs() (pids []int) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, process := range all {
		if process.Proc.P_pid > 0 { // Skip the kernel's ID 0, which system calls take to mean the caller.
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

// environmentOf returns a process's environment along with its arguments, which do not affect the search for the mark.
func environmentOf(pid int) []byte {
	environment, _ := unix.SysctlRaw("kern.procargs2", pid)
	return environment
}

// hasOpen always reports that the answer is unknown, because only libproc can list the files of another process.
func hasOpen(int, fs.FileInfo) (open, known bool) { return false, false }
