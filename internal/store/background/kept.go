package background

// This file names the sessions that keep a server, apart from those that the user names.

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// keptMark is in no name that a user can start a session under.
const keptMark = "+"

// KeptName returns the name of the session that keeps a server. The identity is a digest.
func KeptName(server, identity string) string { return KeptPrefix(server) + identity[:16] }

// KeptPrefix returns what the names of all the sessions that keep a server begin with.
func KeptPrefix(server string) string {
	const maxLabel = 40
	label := strings.Map(func(r rune) rune {
		if strings.ContainsRune(nameCharacters, r) && r != '.' {
			return r
		}
		return '_'
	}, server)
	return label[:min(len(label), maxLabel)] + keptMark
}

// IsKept reports whether a name is one of KeptName's.
func IsKept(name string) bool { return strings.Contains(name, keptMark) }

// ForgetOldKept removes the files of the kept sessions that ended long ago, whose names are not likely to come again.
func ForgetOldKept() {
	const age = 7 * 24 * time.Hour
	for _, slot := range withLogs() {
		log, err := os.Stat(slot.LogPath())
		if _, recordErr := os.Stat(slot.base + ".json"); IsKept(slot.name) && err == nil && recordErr != nil && time.Since(log.ModTime()) > age {
			for _, extension := range []string{".lock", ".alive", ".log"} {
				_ = os.Remove(slot.base + extension) // A file that stays does no harm.
			}
		}
	}
}

// withLogs returns the slots in which a session has ever started.
func withLogs() (slots []Slot) {
	dir, _ := folder()            // Without a home, there are none.
	entries, _ := os.ReadDir(dir) // Nor are there without the folder.
	for _, entry := range entries {
		if name, isLog := strings.CutSuffix(entry.Name(), ".log"); isLog {
			slots = append(slots, Slot{name, filepath.Join(dir, name)})
		}
	}
	return slots
}

// LatestKept returns the slot that last logged anything, of those that have kept a server.
func LatestKept(server string) (latest Slot, found bool) {
	var at time.Time
	for _, slot := range withLogs() {
		if log, err := os.Stat(slot.LogPath()); err == nil && strings.HasPrefix(slot.name, KeptPrefix(server)) && log.ModTime().After(at) {
			latest, at, found = slot, log.ModTime(), true
		}
	}
	return latest, found
}

// AnyKept reports whether a session may be keeping a server of this name. It goes by the names of the files alone.
func AnyKept(server string) bool {
	dir, _ := folder()            // Without a home, there are none.
	entries, _ := os.ReadDir(dir) // Nor are there without the folder.
	prefix := KeptPrefix(server)
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return strings.HasPrefix(e.Name(), prefix) && strings.HasSuffix(e.Name(), ".json")
	})
}
