//go:build unix

package child

import (
	"bytes"
	"crypto/rand"
	"maps"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// firstLook is the delay before the first scan for a command's descendants. Most commands have exited by then.
const firstLook = 50 * time.Millisecond

// A family is the process groups of a command and of its descendants.
type family struct {
	// leader is the command's process ID, which is also the ID of its process group.
	leader  int
	mark    []byte
	started time.Time

	// mu guards the fields below, which the watcher shares with the goroutine that stops the command.
	mu sync.Mutex
	// groups records, for each process group seen so far, whether it belongs to the command.
	groups    map[int]bool
	lifelines lifelines
	watcher   *time.Timer
}

func startFamily(cmd *exec.Cmd) (*family, error) {
	mark := markVariable + "=" + rand.Text()
	cmd.Env, cmd.SysProcAttr = append(cmd.Env, mark), &syscall.SysProcAttr{Setpgid: true}
	started := time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	f := &family{leader: cmd.Process.Pid, mark: []byte(mark), started: started}
	f.groups, f.lifelines = map[int]bool{f.leader: true}, lifelines{}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lifelines.tie(f.leader) {
		f.watcher = time.AfterFunc(firstLook, f.watch)
	}
	return f, nil
}

// watch ties lifelines to the process groups that descendants have created since the last scan, and schedules the next scan.
// The more processes the machine has, the less often it scans.
func (f *family) watch() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.watcher == nil {
		return
	}
	all := processIDs()
	f.lifelines.keepTo(slices.Collect(maps.Values(f.members(all))))
	f.watcher.Reset(max(250*time.Millisecond, time.Duration(len(all))*2*time.Millisecond))
}

// release stops the watcher and removes the lifelines, so that any remaining processes can outlive this one.
func (f *family) release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.watcher != nil {
		f.watcher.Stop()
		f.watcher = nil
	}
	f.lifelines.keepTo(nil)
}

// members maps each process in all that belongs to the command to its process group. The caller holds mu.
func (f *family) members(all []int) map[int]int {
	members, present := map[int]int{}, map[int]bool{f.leader: true}
	session, own := sessionOf(0), syscall.Getpgrp()
	for _, pid := range all {
		group, err := syscall.Getpgid(pid)
		if err != nil || group == own {
			continue
		}
		present[group] = true
		if _, known := f.groups[group]; !known && sessionOf(pid) == session {
			f.classify(pid, group)
		}
		if f.groups[group] {
			members[pid] = group
		}
	}
	// Forget the groups that have ended, since their IDs may be reused.
	maps.DeleteFunc(f.groups, func(group int, _ bool) bool { return !present[group] })
	return members
}

// classify records whether pid's group belongs to the command, judging by its parent or by markVariable in its environment. The
// group stays unclassified if the environment is empty, as it is in the middle of an exec.
func (f *family) classify(pid, group int) {
	if f.hasParentOf(pid) {
		f.groups[group] = true
	} else if environment := environmentOf(pid); len(environment) > 0 {
		f.groups[group] = bytes.Contains(environment, f.mark)
	}
}

func (f *family) hasParentOf(pid int) bool {
	parent := inspect(pid).parent
	group, err := syscall.Getpgid(parent)
	return parent > 0 && err == nil && f.groups[group]
}

func sessionOf(pid int) int {
	session, _ := unix.Getsid(pid) // A process that is gone is in no session.
	return session
}

func (f *family) claimDescendants() {
	f.mu.Lock()
	defer f.mu.Unlock()
	all, own := processIDs(), syscall.Getpgrp()
	f.members(all)
	for found := true; found; {
		found = false
		for _, pid := range all {
			if group, err := syscall.Getpgid(pid); err == nil && group != own && !f.groups[group] && f.hasParentOf(pid) {
				f.groups[group], found = true, true
			}
		}
	}
}

// living returns the members that have not exited, with their groups. Where
// processes cannot be listed, the leader stands for all of its group.
func (f *family) living() map[int]int {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := f.candidates()
	if all == nil && groupExists(f.leader) {
		return map[int]int{f.leader: f.leader}
	}
	members := f.members(all)
	maps.DeleteFunc(members, func(pid, _ int) bool { return inspect(pid).zombie })
	return members
}

// candidates returns the processes that could belong to the command. It avoids a scan of all processes where it can, because
// that would add 5% to a quick call, and more on a machine with many processes.
func (f *family) candidates() []int {
	const few = 32
	// Process IDs are assigned in order, and cannot wrap around in so short a time.
	last := lastProcessID()
	if last < f.leader || last > f.leader+few || time.Since(f.started) > firstLook {
		return processIDs()
	}
	var ids []int
	for id := f.leader; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}

func groupExists(group int) bool { return syscall.Kill(-group, 0) == nil }

// holderOf reports what kind of process holds the pipe open. Any process in this process's Unix session counts as attached,
// which covers a helper that the family has lost track of.
func (f *family) holderOf(pipe *Pipe) holder {
	file, err := pipe.file.Stat()
	if err != nil {
		return nobodyVisible // It has been read to its end, and closed.
	}
	for pid := range f.living() {
		if MayHaveOpen(pid, file) {
			return attachedProcess
		}
	}
	seen, session := nobodyVisible, sessionOf(0)
	for _, pid := range processIDs() {
		if open, _ := hasOpen(pid, file); !open || pid == os.Getpid() { // Skip processes whose files are not visible.
			continue
		}
		if theirs := sessionOf(pid); theirs == session || theirs <= 0 {
			return attachedProcess
		}
		seen = onlyDaemons
	}
	return seen
}

// stop sends TERM, and KILL after termGrace. It returns once every member has exited, or termGrace after the first KILL.
func (f *family) stop() {
	if !f.signal(syscall.SIGTERM, syscall.SIGCONT) { // A stopped process needs CONT to handle TERM.
		return
	}
	pollWhile(termGrace, func() bool { return len(f.living()) > 0 })
	pollWhile(termGrace, func() bool { return f.signal(syscall.SIGKILL) })
}

// signal sends the signals to each process group of the family, and reports whether there were any groups.
func (f *family) signal(signals ...syscall.Signal) bool {
	groups := slices.Compact(slices.Sorted(maps.Values(f.living())))
	for _, group := range groups {
		for _, signal := range signals {
			_ = syscall.Kill(-group, signal) // This fails only if the group has ended or is another user's.
		}
	}
	return len(groups) > 0
}

// stopLeftovers kills what remains of the command's own process group after the command has exited by itself. A process started
// with "setsid daemon &" may not have detached yet, so stopLeftovers waits briefly first, and longer while a process in the
// group is still busy.
func (f *family) stopLeftovers() {
	const moment = 200 * time.Millisecond
	if !groupExists(f.leader) {
		return
	}
	start := time.Now()
	pollWhile(termGrace, func() bool {
		for pid, group := range f.living() {
			if group == f.leader && (time.Since(start) < moment || inspect(pid).running) {
				return true
			}
		}
		return false
	})
	_ = syscall.Kill(-f.leader, syscall.SIGKILL) // The group may well be empty by now.
}

func pollWhile(limit time.Duration, condition func() bool) {
	for attempt, start := 0, time.Now(); condition() && time.Since(start) < limit; attempt++ {
		time.Sleep(pollPause(attempt))
	}
}
