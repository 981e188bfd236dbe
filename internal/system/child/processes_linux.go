package child

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
)

// Any process may end while it is being looked at, so whatever cannot be read
// here counts as absent.

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func namesIn(folder string) ([]string, error) {
	dir, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(0)
}

func processIDs() (pids []int) {
	names, _ := namesIn("/proc")
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func inspect(pid int) status {
	stat, _ := os.ReadFile(procPath(pid, "stat"))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]) // The name before them may hold anything.
	if len(fields) < 2 {
		return status{}
	}
	parent, _ := strconv.Atoi(string(fields[1]))
	state := fields[0][0]
	return status{parent: parent, zombie: state == 'Z', running: state == 'R' || state == 'D'}
}

func environmentOf(pid int) []byte {
	environment, _ := os.ReadFile(procPath(pid, "environ"))
	return environment
}

// MayHaveOpen reports whether a process has a file open, or the system does not tell.
func MayHaveOpen(pid int, file fs.FileInfo) bool {
	folder := procPath(pid, "fd/")
	names, err := namesIn(folder)
	if err != nil {
		return Alive(pid)
	}
	return slices.ContainsFunc(names, func(name string) bool {
		open, err := os.Stat(folder + name)
		return errors.Is(err, fs.ErrPermission) || err == nil && os.SameFile(open, file)
	})
}
