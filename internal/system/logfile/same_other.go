//go:build !linux

package logfile

import "os"

// isAt reports whether path still refers to file.
func isAt(path string, file os.FileInfo) bool {
	now, err := os.Stat(path)
	return err == nil && os.SameFile(now, file) // Opening the path again either works or says what is wrong.
}
