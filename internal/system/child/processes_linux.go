package child

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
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

// lastProcessID returns the id that was handed out last, or 0 if that is not known.
func lastProcessID() int {
	text, _ := os.ReadFile("/proc/sys/kernel/ns_last_pid")
	id, _ := strconv.Atoi(string(bytes.TrimSpace(text)))
	return id
}

func inspect(pid int) status {
	stat, _ := os.ReadFile(procPath(pid, "stat"))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]) // The process name before the fields may contain any character.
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

func hasOpen(pid int, file fs.FileInfo) (open, known bool) {
	folder := procPath(pid, "fd/")
	names, err := namesIn(folder)
	for _, name := range names {
		target, err := os.Readlink(folder + name)
		if errors.Is(err, fs.ErrPermission) {
			return false, false
		}
		// Skip descriptors of the wrong kind, because a stat could hang on a network file system.
		if strings.HasPrefix(target, "pipe:") != (file.Mode()&fs.ModeNamedPipe != 0) {
			continue
		}
		if theirs, err := os.Stat(folder + name); err == nil && os.SameFile(theirs, file) {
			return true, true
		}
	}
	return false, err == nil
}
