// Package spool buffers data in temporary files, so that memory use does not grow with the input.
package spool

import (
	"bytes"
	"io"
	"math"
	"os"

	"mcpq/internal/base/fault"
)

// A File is a temporary file that only this user can read. Where the system allows, it is unlinked at once, so it cannot be left behind.
type File struct {
	file    *os.File
	isNamed bool
	// rest holds the data that was written after a disk write failed with err.
	rest []byte
	err  error
}

// New returns a File, which the caller must Discard.
func New() (*File, error) {
	file, err := os.CreateTemp("", "mcpq-")
	if err != nil {
		return nil, noRoom(err)
	}
	return &File{file: file, isNamed: os.Remove(file.Name()) != nil}, nil
}

func noRoom(err error) error { return fault.Local.Errorf("%w; set TMPDIR to a folder with room", err) }

// Write never fails. After a disk error it buffers the remaining data in memory, so the caller should check Err and stop soon.
func (f *File) Write(p []byte) (int, error) {
	written := 0
	if f.err == nil {
		var err error
		if written, err = f.file.Write(p); err != nil {
			f.err = noRoom(err)
		}
	}
	f.rest = append(f.rest, p[written:]...)
	return len(p), nil
}

// Err returns the disk's failure, if there has been one.
func (f *File) Err() error { return f.err }

// Reader returns all that has been written.
func (f *File) Reader() io.Reader {
	return io.MultiReader(io.NewSectionReader(f.file, 0, math.MaxInt64), bytes.NewReader(f.rest))
}

// Discard closes and deletes the file.
func (f *File) Discard() {
	_ = f.file.Close() // Nothing more is read from it.
	if f.isNamed {
		_ = os.Remove(f.file.Name()) // The system clears its temporary folder in time.
	}
}
