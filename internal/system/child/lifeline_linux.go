package child

import (
	"slices"

	"golang.org/x/sys/unix"
)

// lifelines kill process groups when this process dies, however it dies. They are keyed by process group.
//
// Each lifeline is a pipe, and this process holds both ends. Both ends are set to send KILL to the group on any I/O event, and
// the only possible event is the closing of the other end. The group inherits no descriptor, so it cannot escape by closing its
// descriptors, as ssh does. Pdeathsig would reach only the direct child, which is often just npx or sh.
type lifelines map[int][2]int

// tie creates a lifeline for the group if it has none, and reports whether it has one. A sandbox may forbid that, in which case
// Stop and Abort still work.
func (l lifelines) tie(group int) bool {
	if _, tied := l[group]; tied {
		return true
	}
	var ends [2]int
	if unix.Pipe2(ends[:], unix.O_CLOEXEC) != nil {
		return false
	}
	l[group] = ends
	for _, end := range ends {
		for _, setting := range [][2]int{{unix.F_SETOWN, -group}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
			if _, err := unix.FcntlInt(uintptr(end), setting[0], setting[1]); err != nil {
				l.untie(group)
				return false
			}
		}
	}
	return true
}

// untie removes a lifeline without killing the group. It cannot fail, since the descriptors are ours and nothing was written to them.
func (l lifelines) untie(group int) {
	for _, end := range l[group] {
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETFL, 0)
	}
	for _, end := range l[group] {
		_ = unix.Close(end)
	}
	delete(l, group)
}

// keepTo ties lifelines to the given groups, and removes all other lifelines.
func (l lifelines) keepTo(groups []int) {
	for group := range l {
		if !slices.Contains(groups, group) {
			l.untie(group)
		}
	}
	for _, group := range groups {
		l.tie(group)
	}
}
