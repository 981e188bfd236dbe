//go:build amd64 || arm64

package sandbox

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file builds the seccomp filter, which blocks what Landlock does not restrict.

// auditArchitecture returns how the kernel names this program's calling convention.
func auditArchitecture() uint32 {
	if runtime.GOARCH == "arm64" {
		return unix.AUDIT_ARCH_AARCH64
	}
	return unix.AUDIT_ARCH_X86_64
}

// These are offsets in the kernel's seccomp_data. An argument's offset is that of its low 32 bits on a little-endian machine.
const (
	atNumber, atArchitecture          = 0, 4
	atFirstArgument, atSecondArgument = 16, 24
)

type program []unix.SockFilter

func load(offset uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func verdict(value uint32) program { return program{{Code: unix.BPF_RET | unix.BPF_K, K: value}} }

func refusal(errno unix.Errno) program { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// when returns code that runs then if the loaded word passes the test against value, and skips it otherwise. The code in then
// must end in a verdict.
func when(test uint16, value uint32, then program) program {
	return append(program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(then))}}, then...)
}

// onlyFor returns code that allows the system call if the loaded word is one of the values, and refuses it otherwise.
func onlyFor(values ...uint32) (p program) {
	for _, value := range values {
		p = append(p, when(unix.BPF_JEQ, value, verdict(unix.SECCOMP_RET_ALLOW))...)
	}
	return append(p, refusal(unix.EACCES)...)
}

// installFilter installs the seccomp filter. Set allowsUnix only if Landlock can restrict Unix sockets. A connected pair of
// stream sockets cannot reach anything else, so it is always allowed.
func installFilter(allowsNet, allowsUnix bool) error {
	const (
		x32Calls   = 0x40000000
		socketType = 0xf
	)
	var families []uint32
	if allowsNet {
		families = append(families, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK)
	}
	pairs := []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET}
	if allowsUnix {
		families, pairs = append(families, unix.AF_UNIX), append(pairs, unix.SOCK_DGRAM)
	}
	mask := program{{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: socketType}}
	unixPair := slices.Concat(load(atSecondArgument), mask, onlyFor(pairs...))
	calls := slices.Concat(
		load(atNumber),
		when(unix.BPF_JGE, x32Calls, refusal(unix.ENOSYS)),
		when(unix.BPF_JEQ, unix.SYS_SOCKET, append(load(atFirstArgument), onlyFor(families...)...)),
		when(unix.BPF_JEQ, unix.SYS_SOCKETPAIR, slices.Concat(load(atFirstArgument), when(unix.BPF_JEQ, unix.AF_UNIX, unixPair), refusal(unix.EACCES))),
		when(unix.BPF_JEQ, unix.SYS_PRLIMIT64, append(load(atFirstArgument), onlyFor(0)...)), // Limits can kill other processes.
	)
	for _, number := range absentCalls() {
		calls = append(calls, when(unix.BPF_JEQ, number, refusal(unix.ENOSYS))...)
	}
	calls = append(calls, verdict(unix.SECCOMP_RET_ALLOW)...)
	whole := slices.Concat(load(atArchitecture), when(unix.BPF_JEQ, auditArchitecture(), calls), refusal(unix.ENOSYS))
	filter := &unix.SockFprog{Len: uint16(len(whole)), Filter: &whole[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(filter))); errno != 0 {
		return fmt.Errorf("this kernel does not accept a seccomp filter: %w", errno)
	}
	return nil
}

// absentCalls returns the system calls that fail with ENOSYS, as if the kernel lacked them. An io_uring could open sockets
// without passing the filter, and kernel keyrings and System V IPC objects are shared with all of the user's processes.
func absentCalls() []uint32 {
	return []uint32{
		unix.SYS_IO_URING_SETUP, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
		unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
	}
}
