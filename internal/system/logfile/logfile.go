// Package logfile appends lines to a file that may be rotated.
package logfile

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"mcpq/internal/system/outfile"
)

// File is a log file. It is safe for concurrent use, and stays open until the process exits.
type File struct {
	path string
	warn func(string)

	mu      sync.Mutex
	out     *os.File
	opened  os.FileInfo
	failing bool
	// torn is set if the last write was cut off in the middle of a line.
	torn bool
}

// Open opens the log, and creates it with mode 0600 if needed. The warn function is called when writes start to fail, and when they work again.
func Open(path string, warn func(string)) (*File, error) {
	f := &File{path: path, warn: warn}
	return f, f.reopen()
}

func (f *File) reopen() error {
	out, err := outfile.Append(f.path)
	if err != nil {
		return err
	}
	opened, err := out.Stat()
	if err != nil {
		return errors.Join(err, out.Close())
	}
	if f.out != nil {
		_ = f.out.Close() // Each of its writes has been checked.
	}
	f.out, f.opened = out, opened
	return nil
}

// Write appends one line in a single write. It reopens the path first if the file has been rotated.
func (f *File) Write(line []byte) (n int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !isAt(f.path, f.opened) {
		err = f.reopen()
	}
	if err == nil && f.torn {
		_, err = f.out.WriteString("\n")
	}
	if err == nil {
		n, err = f.out.Write(line)
		f.torn = 0 < n && n < len(line)
	}
	switch {
	case err != nil && !f.failing:
		f.warn(fmt.Sprintf("%v; lines are lost until the log can be written", err))
	case err == nil && f.failing:
		f.warn(f.path + " is being written again")
	}
	f.failing = err != nil
	return n, err
}
