package background

// This file names and finds the sessions of kept servers. Their names never collide with those that users choose.

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// keptMark appears in the name of every kept server's session. CheckName does not allow it in a name that a user chooses.
const keptMark = "+"

// KeptName returns the name of the session that keeps a server. The identity is a digest.
func KeptName(server, identity string) string { return KeptPrefix(server) + identity[:16] }

// KeptPrefix returns the name prefix shared by all sessions that keep the given server.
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

// IsKept reports whether name has the form that KeptName returns.
func IsKept(name string) bool { return strings.Contains(name, keptMark) }

// ForgetOldKept removes the files of kept servers' sessions that ended long ago, since their names are unlikely to be used again.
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
	entries, _ := os.ReadDir(dir) // A missing folder also means none.
	for _, entry := range entries {
		if name, isLog := strings.CutSuffix(entry.Name(), ".log"); isLog {
			slots = append(slots, Slot{name, filepath.Join(dir, name)})
		}
	}
	return slots
}

// LatestKept returns the slot with the most recently written log among those that have kept the given server.
func LatestKept(server string) (latest Slot, found bool) {
	var at time.Time
	for _, slot := range withLogs() {
		if log, err := os.Stat(slot.LogPath()); err == nil && strings.HasPrefix(slot.name, KeptPrefix(server)) && log.ModTime().After(at) {
			latest, at, found = slot, log.ModTime(), true
		}
	}
	return latest, found
}

// AnyKept reports whether a session may be keeping a server of this name. It checks only file names, so it can count a dead session.
func AnyKept(server string) bool {
	dir, _ := folder()            // Without a home, there are none.
	entries, _ := os.ReadDir(dir) // A missing folder also means none.
	prefix := KeptPrefix(server)
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return strings.HasPrefix(e.Name(), prefix) && strings.HasSuffix(e.Name(), ".json")
	})
}
