// Package logfile appends lines to a file that may be rotated.
package logfile

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"mcpq/internal/system/outfile"
)

// File is a log. It is safe for concurrent use, and is closed by exiting.
type File struct {
	path string
	warn func(string)

	mu      sync.Mutex
	out     *os.File
	opened  os.FileInfo
	failing bool
	// torn is set if the last write stopped within its line.
	torn bool
}

// Open makes the file, for this user alone, if it is not there. Warn hears when writes begin to fail, and when they work again.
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

// Write appends one line, in one write, to whichever file now has the path.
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
