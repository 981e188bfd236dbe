// Package bookmark tracks a watcher's position in a server's event stream, in memory or in a cursor file that lets a later run resume.
package bookmark

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/home"
	"mcpq/internal/system/outfile"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// These are how many recent event IDs are kept to detect duplicates: remembered in memory, and stored in the file for the next run.
const (
	remembered = 10000
	stored     = 1000
)

// A Bookmark is a cursor and the IDs of recently printed events. A server may resend those events, because one cursor covers a
// whole batch. One goroutine uses a Bookmark, and then calls Close.
type Bookmark struct {
	document
	path    string
	isSeen  map[string]bool
	release func()
}

type document struct {
	Version   int           `json:"version"`
	Event     string        `json:"event"`
	Arguments rawjson.Value `json:"arguments"`
	Cursor    rawjson.Value `json:"cursor,omitzero"`
	// Seen has short digests of ids, the oldest first.
	Seen []string `json:"seen"`
}

// Open returns the bookmark of a subscription. If path is not empty, the bookmark is stored in that file, and Open waits while
// another process has the file locked.
func Open(ctx context.Context, path, event string, arguments rawjson.Value, waiting func()) (_ *Bookmark, err error) {
	b := &Bookmark{path: path, isSeen: map[string]bool{}, release: func() {}}
	b.Version, b.Event, b.Arguments = home.FormatVersion, event, arguments
	if path == "" {
		return b, nil
	}
	if b.release, err = home.Lock(ctx, path+".lock", waiting); err != nil {
		return nil, err
	}
	if err := b.load(); err != nil {
		b.release()
		return nil, fault.Usage.Wrap(err)
	}
	return b, nil
}

// Close releases the lock on the file.
func (b *Bookmark) Close() { b.release() }

func (b *Bookmark) load() error {
	text, err := textfile.Read(b.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && textfile.IsBlank(text) {
		return nil
	}
	if err != nil {
		return err
	}
	var old document
	root, err := textfile.JSON(text)
	if err := home.CheckVersion(b.path, root); err != nil {
		return err
	}
	switch {
	case err != nil || root.Decode(&old) != nil || old.Event == "":
		return fmt.Errorf("%s is not an mcpq cursor file; name a new file to start watching from now", b.path)
	case old.Event != b.Event || !rawjson.Equal(old.Arguments, b.Arguments):
		return fmt.Errorf("%s is for the event %q with the arguments %s; give each subscription a file of its own", b.path, old.Event, old.Arguments.Compact())
	}
	b.Cursor, b.Seen = old.Cursor.Or(nil), old.Seen
	for _, digest := range b.Seen {
		b.isSeen[digest] = true
	}
	return nil
}

func digestOf(id rawjson.Value) string {
	sum := sha256.Sum256([]byte(id.Display()))
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

// Has reports whether an event with this id has been printed.
func (b *Bookmark) Has(id rawjson.Value) bool { return id.Present() && b.isSeen[digestOf(id)] }

// Advance records the ID of a printed event and the new cursor. Either may be absent.
func (b *Bookmark) Advance(id, cursor rawjson.Value) error {
	digest := digestOf(id)
	isNew, hasMoved := id.Present() && !b.isSeen[digest], cursor.Present() && string(cursor) != string(b.Cursor)
	if isNew {
		b.Seen, b.isSeen[digest] = append(b.Seen, digest), true
	}
	if len(b.Seen) > remembered {
		delete(b.isSeen, b.Seen[0])
		b.Seen = b.Seen[1:]
	}
	if hasMoved {
		b.Cursor = rawjson.Value(string(cursor)) // Copy it, so that the message can be garbage collected.
	}
	if b.path == "" || !isNew && !hasMoved {
		return nil
	}
	return b.save()
}

// save writes the file without fsync, since the printed event has not been synced to disk either.
func (b *Bookmark) save() error {
	d := b.document
	d.Seen = d.Seen[max(0, len(d.Seen)-stored):]
	return fault.Output.Wrap(outfile.Write(b.path, 0o666, append(rawjson.Of(d), '\n')))
}
