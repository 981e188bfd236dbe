package peer

import (
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// probe tries one thing that a sandbox may stop, and says how that went.
func probe(action, target string) string {
	var err error
	switch action {
	case "read":
		_, err = os.ReadFile(os.ExpandEnv(target))
	case "write":
		err = os.WriteFile(os.ExpandEnv(target), []byte("probed\n"), 0o600)
	case "signal":
		pid, _ := strconv.Atoi(target)
		var process *os.Process
		if process, err = os.FindProcess(pid); err == nil {
			err = process.Signal(syscall.Signal(0))
		}
	case "child":
		err = exec.Command("cat", target).Run()
	default:
		var conn net.Conn
		if conn, err = net.Dial(action, target); err == nil {
			conn.Close()
		}
	}
	if err != nil {
		return "denied: " + err.Error()
	}
	return "allowed"
}
