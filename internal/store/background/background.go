// Package background keeps the books on background sessions: which are running,
// and where they listen.
//
// A session's process holds a lock for as long as it lives. That, and not a
// process id, tells a running session from a dead one.
package background

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/home"
)

const (
	maxName        = 64
	nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	// maxSocketPath is what macOS allows, which is a little less than Linux.
	maxSocketPath = 100
)

// Record describes a running session.
type Record struct {
	Name     string `json:"name"`
	Server   string `json:"server"`
	Protocol string `json:"protocol"`
	// Transport is how the session reaches its server. A session of the first release does not say.
	Transport string    `json:"transport,omitzero"`
	PID       int       `json:"pid"`
	Started   time.Time `json:"started"`
	Socket    string    `json:"socket"`
	// Identity is a digest of all that says which server it is.
	Identity string `json:"identity,omitzero"`
}

// Slot is the place for the session of one name, running or not.
type Slot struct{ name, base string }

func folder() (string, error) {
	dir, err := home.State()
	return filepath.Join(dir, "sessions"), err
}

// CheckName refuses a name that the user cannot start a session under.
func CheckName(name string) error {
	if name == "" || len(name) > maxName || strings.Trim(name, nameCharacters) != "" || name[0] == '.' {
		return fault.Usage.Errorf("%q cannot name a session; use up to %d letters, digits, dots, dashes and underscores", name, maxName)
	}
	return nil
}

// Named returns the slot for a name.
func Named(name string) (Slot, error) {
	if err := CheckName(strings.Replace(name, keptMark, "_", 1)); err != nil {
		return Slot{}, err
	}
	dir, err := folder()
	return Slot{name, filepath.Join(dir, name)}, err
}

// All returns the running sessions, and clears away the dead.
func All() ([]Record, error) {
	dir, err := folder()
	if err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(dir) // Without the folder, there are no sessions.
	var records []Record
	for _, entry := range entries {
		if name, isRecord := strings.CutSuffix(entry.Name(), ".json"); isRecord {
			if record, _ := (Slot{name, filepath.Join(dir, name)}).Running(); record != nil { // One that cannot be read must not hide the others.
				records = append(records, *record)
			}
		}
	}
	return records, nil
}

// LogPath returns the file that takes the session's stderr.
func (s Slot) LogPath() string { return s.base + ".log" }

// TrimLog cuts a log that has grown too long down to its end. What is written at that very moment is lost too.
func (s Slot) TrimLog() {
	const longest, kept = 16 << 20, 1 << 20
	if info, err := os.Stat(s.LogPath()); err != nil || info.Size() < longest {
		return
	}
	if text, err := os.ReadFile(s.LogPath()); err == nil {
		_, lines, _ := bytes.Cut(text[max(len(text)-kept, 0):], []byte("\n"))
		_ = os.WriteFile(s.LogPath(), lines, 0o600) // A log that cannot be written does not grow either.
	}
}

// Lock keeps others from starting or stopping the session meanwhile.
func (s Slot) Lock(ctx context.Context) (unlock func(), err error) {
	return home.Lock(ctx, s.base+".lock", nil)
}

func (s Slot) load() (*Record, error) {
	document, err := home.Load(s.base + ".json")
	if document == nil || err != nil {
		return nil, err
	}
	record := new(Record)
	return record, document.Decode(record)
}

// Running returns the session's record, or nil. It clears away a dead one.
func (s Slot) Running() (*Record, error) {
	record, err := s.load()
	if record == nil || err != nil {
		return nil, err
	}
	life := flock.New(s.base + ".alive")
	if dead, err := life.TryRLock(); err != nil || !dead {
		return record, err
	}
	s.clear(record.Socket)
	return nil, life.Unlock()
}

func (s Slot) clear(socket string) {
	for _, path := range []string{socket, s.base + ".json", s.base + ".restarted"} {
		_ = os.Remove(path) // What stays is cleared again by the next who looks.
	}
	if dir := filepath.Dir(socket); dir != filepath.Dir(s.base) {
		_ = os.Remove(dir) // An empty folder that stays does no harm.
	}
}

// NoteRestart leaves word that the server has lost its state.
func (s Slot) NoteRestart() error { return os.WriteFile(s.base+".restarted", nil, 0o600) }

// TakeRestart reports that word to the first who asks.
func (s Slot) TakeRestart() bool { return os.Remove(s.base+".restarted") == nil }
