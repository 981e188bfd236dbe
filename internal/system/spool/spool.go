// Package spool keeps on disk what would otherwise make memory grow with the input.
package spool

import (
	"os"

	"mcpq/internal/base/fault"
)

// A File is a temporary file that only this user can read. Where the system allows, it has no name, and so cannot be left behind.
type File struct {
	*os.File
	isNamed bool
}

// New returns a File, which the caller must Discard.
func New() (*File, error) {
	file, err := os.CreateTemp("", "mcpq-")
	if err != nil {
		return nil, fault.Local.Errorf("%w; set TMPDIR to a folder with room", err)
	}
	return &File{file, os.Remove(file.Name()) != nil}, nil
}

// Discard gives the space back.
func (f *File) Discard() {
	_ = f.Close() // Nothing more is read from it.
	if f.isNamed {
		_ = os.Remove(f.Name()) // The system clears its temporary folder in time.
	}
}
