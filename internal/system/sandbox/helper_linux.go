//go:build amd64 || arm64

package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// This file is the helper process, which confines itself and then execs the command.

// These are versions of Landlock's ABI. scopingVersion is the first that confines signals and abstract sockets, and
// socketVersion is the first that restricts Unix sockets with a path.
const (
	scopingVersion = 6
	socketVersion  = 9
)

func landlockVersion() (int, error) {
	version, err := ll.LandlockGetABIVersion()
	switch {
	case err != nil:
		return 0, fmt.Errorf("this kernel has no Landlock, or has it switched off (%w)", err)
	case version < scopingVersion:
		return 0, fmt.Errorf("this kernel's Landlock has version %d, which cannot block signals; the sandbox needs Linux 6.12 or later", version)
	default:
		return version, nil
	}
}

// RunHelper reads its order from descriptor 3, confines this process and execs the command. It returns only if it fails.
func RunHelper() error {
	const ordersDescriptor = 3
	starter := os.NewFile(ordersDescriptor, "orders")
	var o order
	if err := json.NewDecoder(starter).Decode(&o); err != nil {
		return errors.New("this command is for mcpq itself to run")
	}
	runtime.LockOSThread() // Only this thread is confined, and it is the one that execs.
	err := o.confine()
	if err == nil {
		err = syscall.Exec(o.Path, o.Argv, append(o.Env, os.Environ()...))
	}
	_, _ = io.WriteString(starter, err.Error()) // If the starter has gone, nobody needs to know.
	return err
}

func (o order) confine() error {
	ruleset, flags, err := o.ruleset()
	if err != nil {
		return err
	}
	// Dropping all capabilities, with no way to regain them, confines even root. The command inherits only stdin, stdout and stderr.
	return cmp.Or(
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		ll.LandlockRestrictSelf(ruleset, flags),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &make([]unix.CapUserData, 2)[0]),
		unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC),
		installFilter(o.Net, o.Version >= socketVersion),
	)
}

func (o order) ruleset() (fd int, flags uint32, err error) {
	const (
		reading = ll.AccessFSReadFile | ll.AccessFSReadDir | ll.AccessFSExecute
		writing = reading | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSRefer | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile |
			ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSym | ll.AccessFSMakeFifo
		ofFiles = ll.AccessFSReadFile | ll.AccessFSExecute | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSResolveUnix
	)
	config := landlock.V6
	if o.Version >= socketVersion {
		config = landlock.V9
	}
	config.HandledAccessNet = 0 // The seccomp filter covers every kind of network socket, and Landlock only some.
	var rules []landlock.Rule
	for _, g := range o.Grants {
		access := [...]landlock.AccessFSSet{list: ll.AccessFSReadDir, read: reading, write: writing, private: writing | ll.AccessFSMakeSock | ll.AccessFSResolveUnix}[g.Access]
		info, err := os.Stat(g.Path)
		if err != nil { // The path was removed after it was listed.
			continue
		}
		if !info.IsDir() {
			access &= ofFiles
		}
		if access &= config.HandledAccessFS; access != 0 {
			rules = append(rules, landlock.PathAccess(access, g.Path))
		}
	}
	return config.NewRulesetFD(rules...)
}
