// Package background keeps the books on background sessions: which are running,
// and where they listen.
//
// A session's process holds a lock for as long as it lives. That, and not a process id, tells a
// running session from a dead one. A command that starts one holds no lock, so nobody waits for one that is suspended.
package background

import (
	"bytes"
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/system/home"
)

const (
	maxName        = 64
	nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	// maxSocketPath is what macOS allows, which is a little less than Linux.
	maxSocketPath = 100
	// pollInterval is how often another process's lock is looked at.
	pollInterval = 5 * time.Millisecond
)

// Record describes a running session.
type Record struct {
	Name   string `json:"name"`
	Server string `json:"server"`
	// Protocol and Transport are how the session reaches its server. Its clients run a group themselves, so that has no Transport.
	Protocol  string    `json:"protocol"`
	Transport string    `json:"transport,omitzero"`
	PID       int       `json:"pid"`
	Started   time.Time `json:"started"`
	Socket    string    `json:"socket"`
	// Version is that of the mcpq that runs it.
	Version string `json:"mcpq,omitzero"`
	// Fingerprint has a digest of each thing that a kept server was given.
	Fingerprint map[string]string `json:"fingerprint,omitzero"`
}

// CheckVersion refuses a session of another mcpq, which may divide the work between a session and its clients differently.
func (r *Record) CheckVersion(version string) error {
	if r.Version != version {
		return r.OfAnotherVersion()
	}
	return nil
}

// OfAnotherVersion is the failure of CheckVersion.
func (r *Record) OfAnotherVersion() error {
	return fault.Connection.Errorf("session %q was started by another version of mcpq; run: mcpq session stop %[1]s, and start it again", r.Name)
}

// NoAnswer is the failure to hear from a session in time.
func (r *Record) NoAnswer() error {
	return fault.Timeout.Errorf("session %q does not answer; run: mcpq session stop %[1]s", r.Name)
}

// Dial connects to the session's socket.
func (r *Record) Dial(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", r.Socket)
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

// OpenLog opens the log for a session that is to be started. Only the one that gets the slot empties it.
func (s Slot) OpenLog() (*os.File, error) {
	log, err := os.OpenFile(s.LogPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return log, home.Unwritable(err)
}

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

// LockForLogin lets one starter at a time ask the user to log in.
func (s Slot) LockForLogin(ctx context.Context, waiting func()) (unlock func(), err error) {
	return home.Lock(ctx, s.base+".lock", waiting)
}

// AwaitSettled returns once no session is starting or ending in the slot, with the one that is running, if any.
func (s Slot) AwaitSettled(ctx context.Context) (*Record, error) {
	if err := os.MkdirAll(filepath.Dir(s.base), 0o700); err != nil {
		return nil, home.Unwritable(err)
	}
	for {
		if record, err := s.Running(); record != nil || err != nil || !s.isOccupied() {
			return record, err
		}
		if err := wait.For(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

func (s Slot) isOccupied() bool {
	if _, err := os.Stat(s.base + ".alive"); err != nil {
		return false
	}
	life := flock.New(s.base + ".alive")
	defer life.Close() //nolint:errcheck // At worst, the lock ends with this process.
	isFree, err := life.TryRLock()
	return err == nil && !isFree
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
	for _, path := range []string{socket, s.base + ".json", s.base + ".restarted", s.base + ".used"} {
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

// NoteUse leaves word that the server has been called, and so may have state. If that fails, a group only attaches to it later.
func (s Slot) NoteUse() { _ = os.WriteFile(s.base+".used", nil, 0o600) }

// WasUsed reports that word.
func (s Slot) WasUsed() bool {
	_, err := os.Stat(s.base + ".used")
	return err == nil
}
