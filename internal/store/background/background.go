// Package background tracks which background sessions are running and where they listen, and implements the control protocol on
// their sockets. The session's process itself is in package session.
//
// A session's process holds a file lock for as long as it lives. That lock, rather than a process ID, tells a running session
// from a dead one. A command that starts a session holds no lock, so suspending the command blocks nobody else.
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
	// maxSocketPath fits the limit of macOS on the length of a socket's path, which is a little lower than that of Linux.
	maxSocketPath = 100
	// pollInterval is how often to check another process's lock.
	pollInterval = 5 * time.Millisecond
)

// Record describes a running session.
type Record struct {
	Name   string `json:"name"`
	Server string `json:"server"`
	// Protocol and Transport describe the session's connection to its server. Transport is empty for a group, which the clients run themselves.
	Protocol  string    `json:"protocol"`
	Transport string    `json:"transport,omitzero"`
	PID       int       `json:"pid"`
	Started   time.Time `json:"started"`
	Socket    string    `json:"socket"`
	// Version is the version of mcpq that runs the session.
	Version string `json:"mcpq,omitzero"`
	// Fingerprint holds a digest of each input that a kept server was started with.
	Fingerprint map[string]string `json:"fingerprint,omitzero"`
}

// CheckVersion refuses a session run by another version of mcpq, which may divide the work between session and client differently.
func (r *Record) CheckVersion(version string) error {
	if r.Version != version {
		return r.VersionError()
	}
	return nil
}

// VersionError returns the error that CheckVersion gives for a mismatch.
func (r *Record) VersionError() error {
	return fault.Connection.Errorf("session %q was started by another version of mcpq; run: mcpq session stop %[1]s, and start it again", r.Name)
}

// TimeoutError returns the error for a session that does not answer in time.
func (r *Record) TimeoutError() error {
	return fault.Timeout.Errorf("session %q does not answer; run: mcpq session stop %[1]s", r.Name)
}

// Dial connects to the session's socket.
func (r *Record) Dial(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", r.Socket)
}

// Slot identifies the files (lock, record, socket and log) for one session name, whether or not that session is running.
type Slot struct{ name, base string }

func folder() (string, error) {
	dir, err := home.State()
	return filepath.Join(dir, "sessions"), err
}

// CheckName returns an error unless name is valid for a session that the user starts.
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

// All returns the running sessions, and removes the files of dead ones.
func All() ([]Record, error) {
	dir, err := folder()
	if err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(dir) // Without the folder, there are no sessions.
	var records []Record
	for _, entry := range entries {
		if name, isRecord := strings.CutSuffix(entry.Name(), ".json"); isRecord {
			if record, _ := (Slot{name, filepath.Join(dir, name)}).Running(); record != nil { // An unreadable record must not hide the others.
				records = append(records, *record)
			}
		}
	}
	return records, nil
}

// LogPath returns the path of the file that receives the session's stderr.
func (s Slot) LogPath() string { return s.base + ".log" }

// OpenLog opens the log for a session that is about to start. It does not truncate the log; the process that wins the slot does, in Occupy.
func (s Slot) OpenLog() (*os.File, error) {
	log, err := os.OpenFile(s.LogPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return log, home.Unwritable(err)
}

// TrimLog keeps only the end of a log that has grown too long. Lines written during the trim may be lost.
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

// LockForLogin takes a lock so that only one starting command at a time asks the user to log in.
func (s Slot) LockForLogin(ctx context.Context, waiting func()) (unlock func(), err error) {
	return home.Lock(ctx, s.base+".lock", waiting)
}

// AwaitSettled waits until no session is starting or ending in the slot. It returns the running session's record, or nil.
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

// Running returns the session's record, or nil if it is not running. It removes the files of a dead session.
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
		_ = os.Remove(path) // The next lookup retries any removal that fails.
	}
	if dir := filepath.Dir(socket); dir != filepath.Dir(s.base) {
		_ = os.Remove(dir) // An empty folder that stays does no harm.
	}
}

// NoteRestart creates a marker file to say that the server was restarted and has lost its state.
func (s Slot) NoteRestart() error { return os.WriteFile(s.base+".restarted", nil, 0o600) }

// TakeRestart removes the marker of NoteRestart and reports whether it existed, so only the first caller gets true.
func (s Slot) TakeRestart() bool { return os.Remove(s.base+".restarted") == nil }

// NoteUse creates a marker file to say that the server has been called, and so may have state. An error is ignored, since its
// only effect is that a group connects to the server later.
func (s Slot) NoteUse() { _ = os.WriteFile(s.base+".used", nil, 0o600) }

// WasUsed reports whether the marker of NoteUse exists.
func (s Slot) WasUsed() bool {
	_, err := os.Stat(s.base + ".used")
	return err == nil
}
