package background

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"mcpq/internal/system/home"
	"mcpq/internal/wire/rawjson"
)

// A Claim is the lock and the socket that a session's process holds on its slot.
type Claim struct {
	*net.UnixListener
	slot   Slot
	socket string
	unlock func()
	// lock identifies the locked file. If the folder is deleted, a later session locks a different file at the same path.
	lock os.FileInfo
}

// ErrOccupied means that another process already holds the slot.
var ErrOccupied = errors.New("another process is the session")

// Occupy claims the slot for this process, and listens on its socket. It truncates the previous session's log.
func (s Slot) Occupy(ctx context.Context) (c *Claim, err error) {
	c = &Claim{slot: s, socket: s.base + ".sock"}
	const timeout = 50 * time.Millisecond // A process that only checks the lock also holds it briefly.
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, ErrOccupied)
	defer cancel()
	if c.unlock, err = home.Lock(ctx, s.base+".alive", nil); err != nil {
		return nil, err
	}
	s.clear(c.socket)
	_ = os.Truncate(s.LogPath(), 0) // At worst, the previous session's lines remain.
	if c.lock, err = os.Stat(s.base + ".alive"); err == nil {
		err = os.Chmod(filepath.Dir(s.base), 0o700) // The folder's mode is the socket's only access control.
	}
	if err == nil && len(c.socket) > maxSocketPath {
		var dir string
		dir, err = shortFolder()
		c.socket = filepath.Join(dir, "s")
	}
	if err == nil {
		c.UnixListener, err = net.ListenUnix("unix", &net.UnixAddr{Name: c.socket})
	}
	if err != nil {
		c.Leave()
		return nil, home.Unwritable(err)
	}
	c.SetUnlinkOnClose(false) // Leave does that, if the path is still this session's.
	return c, nil
}

func shortFolder() (string, error) {
	if len(os.TempDir()) > maxSocketPath/2 {
		return os.MkdirTemp("/tmp", "mcpq-")
	}
	return os.MkdirTemp("", "mcpq-")
}

// Publish writes the record by which other processes find the session.
func (c *Claim) Publish(record Record) error {
	record.Name, record.PID, record.Socket, record.Started = c.slot.name, os.Getpid(), c.socket, time.Now().UTC().Truncate(time.Second)
	return home.SaveQuickly(c.slot.base+".json", rawjson.Of(record))
}

func (c *Claim) holdsSlot() bool {
	lock, err := os.Stat(c.slot.base + ".alive")
	return err == nil && os.SameFile(lock, c.lock)
}

// CanBeFound reports whether the session's lock, socket and record still exist. A cleanup of temporary folders can delete them.
func (c *Claim) CanBeFound() bool {
	_, socketErr := os.Lstat(c.socket)
	_, recordErr := os.Lstat(c.slot.base + ".json")
	return c.holdsSlot() && !errors.Is(socketErr, fs.ErrNotExist) && !errors.Is(recordErr, fs.ErrNotExist)
}

// Leave removes the session's files and releases the slot.
func (c *Claim) Leave() {
	if c.holdsSlot() {
		c.slot.clear(c.socket)
	}
	c.unlock()
}
