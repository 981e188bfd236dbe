//go:build !linux

package child

import "os"

// IsUnread reports whether a pipe, given by its writing end, is known to hold bytes that nobody has read.
// macOS gives their number as the pipe's size. Where the size is always 0, nothing is known.
func IsUnread(pipe *os.File) bool {
	info, err := pipe.Stat()
	return err == nil && info.Size() > 0
}
