package child

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A family is a job object, which no descendant can leave, and whose processes
// end when its handle is closed.
type family struct{ job windows.Handle }

func startFamily(cmd *exec.Cmd) (*family, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: creationFlags()}
	routeShell(cmd)
	if err := routeBatchFile(cmd); err != nil {
		return nil, err
	}
	job, err := newJob()
	if err != nil {
		return nil, err
	}
	if err = cmd.Start(); err == nil {
		err = assign(job, cmd.Process)
	}
	if err != nil {
		_ = windows.CloseHandle(job) // The failure to start is the one to report.
		return nil, err
	}
	return &family{job}, nil
}

// creationFlags starts the command suspended until it is assigned to its job, because a child that it started earlier would
// escape the job. If this process has no console to share, as in a session or under a desktop host, the command gets a console
// without a window.
func creationFlags() uint32 {
	flags := uint32(windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_SUSPENDED)
	if _, err := windows.GetConsoleCP(); err != nil {
		flags |= windows.CREATE_NO_WINDOW
	}
	return flags
}

// resume resumes the whole process, because Go does not keep the handle of its first thread.
func resume(process windows.Handle) error {
	if status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess").Call(uintptr(process)); status != 0 { // Only status matters.
		return windows.NTStatus(status)
	}
	return nil
}

// routeBatchFile handles commands such as npx, which is npx.cmd.
func routeBatchFile(cmd *exec.Cmd) error {
	if ext := strings.ToLower(filepath.Ext(cmd.Path)); ext != ".cmd" && ext != ".bat" {
		return nil
	}
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return err
	}
	cmd.SysProcAttr.CmdLine, err = batchCommandLine(cmd.Path, cmd.Args[1:])
	cmd.Path = filepath.Join(system, "cmd.exe")
	return err
}

func newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	return job, err
}

func assign(job windows.Handle, process *os.Process) error {
	var assignErr error
	err := process.WithHandle(func(handle uintptr) {
		if assignErr = windows.AssignProcessToJobObject(job, windows.Handle(handle)); assignErr == nil {
			assignErr = resume(windows.Handle(handle))
		}
	})
	if err == nil {
		err = assignErr
	}
	if err != nil {
		_ = process.Kill() // The failure to assign it is the one to report.
	}
	return err
}

// The job's handle is ours and has every right, so neither of these can fail.

func (f *family) stop()    { _ = windows.TerminateJobObject(f.job, 1) }
func (f *family) release() { _ = windows.CloseHandle(f.job) }

func (f *family) stopLeftovers()        { f.stop() }
func (f *family) claimDescendants()     {}
func (f *family) holderOf(*Pipe) holder { return attachedProcess }

// MayHaveOpen is true of any living process, because Windows does not list another's files.
func MayHaveOpen(pid int, _ os.FileInfo) bool { return Alive(pid) }

// Detach makes cmd outlive this process and its console.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
}

// Terminate kills a process, because Windows cannot ask one without a console to end.
func Terminate(process *os.Process) error { return process.Kill() }

// Alive reports whether there is a process with this id.
func Alive(pid int) bool {
	handle, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return false
	}
	defer func() { _ = windows.CloseHandle(handle) }() // The handle was only read from.
	state, _ := windows.WaitForSingleObject(handle, 0) // A failure counts as not running.
	return state == uint32(windows.WAIT_TIMEOUT)
}
