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

// A Claim is a session's process's hold on its slot.
type Claim struct {
	*net.UnixListener
	slot   Slot
	socket string
	unlock func()
	// lock is the file that was locked, which a later session's is not if the folder was deleted meanwhile.
	lock os.FileInfo
}

// ErrOccupied is the failure to occupy a slot that another process has.
var ErrOccupied = errors.New("another process is the session")

// Occupy makes this process the session, and listens on its socket. It empties the last session's log.
func (s Slot) Occupy(ctx context.Context) (c *Claim, err error) {
	c = &Claim{slot: s, socket: s.base + ".sock"}
	const patience = 50 * time.Millisecond // Whoever only looks at the lock holds it for a moment too.
	ctx, cancel := context.WithTimeoutCause(ctx, patience, ErrOccupied)
	defer cancel()
	if c.unlock, err = home.Lock(ctx, s.base+".alive", nil); err != nil {
		return nil, err
	}
	s.clear(c.socket)
	_ = os.Truncate(s.LogPath(), 0) // At worst, the log begins with the last session's.
	if c.lock, err = os.Stat(s.base + ".alive"); err == nil {
		err = os.Chmod(filepath.Dir(s.base), 0o700) // The folder is all that guards the socket.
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

// Publish makes the session known to others.
func (c *Claim) Publish(record Record) error {
	record.Name, record.PID, record.Socket, record.Started = c.slot.name, os.Getpid(), c.socket, time.Now().UTC().Truncate(time.Second)
	return home.SaveQuickly(c.slot.base+".json", rawjson.Of(record))
}

func (c *Claim) holdsSlot() bool {
	lock, err := os.Stat(c.slot.base + ".alive")
	return err == nil && os.SameFile(lock, c.lock)
}

// CanBeFound is false once the files that lead to the session are gone, as after a cleaning of temporary folders.
func (c *Claim) CanBeFound() bool {
	_, socketErr := os.Lstat(c.socket)
	_, recordErr := os.Lstat(c.slot.base + ".json")
	return c.holdsSlot() && !errors.Is(socketErr, fs.ErrNotExist) && !errors.Is(recordErr, fs.ErrNotExist)
}

// Leave gives the slot up.
func (c *Claim) Leave() {
	if c.holdsSlot() {
		c.slot.clear(c.socket)
	}
	c.unlock()
}
