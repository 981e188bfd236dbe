package child

import (
	"slices"

	"golang.org/x/sys/unix"
)

// lifelines kill process groups when this process dies, however it dies. They
// are keyed by group.
//
// Each is a pipe, of which this process holds both ends. Both are set to signal
// the group with KILL on any event, and the only event there can be is the
// closing of the other end. The group inherits nothing, so it cannot slip the
// line by closing its descriptors, as ssh does. Pdeathsig would reach only the
// direct child, which is often just npx or sh.
type lifelines map[int][2]int

// tie reports whether the group has a lifeline now. A sandbox may refuse one,
// and the orderly ways of stopping still work there.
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

// untie cannot fail, since the descriptors are ours and nothing was written to them.
func (l lifelines) untie(group int) {
	for _, end := range l[group] {
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETFL, 0)
	}
	for _, end := range l[group] {
		_ = unix.Close(end)
	}
	delete(l, group)
}

// keepTo leaves these groups tied, and no others.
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
