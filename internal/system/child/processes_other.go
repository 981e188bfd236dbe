//go:build unix && !linux && !darwin

package child

import "io/fs"

// These systems offer no process list here, so only the command's own process group is tracked.

func processIDs() []int  { return nil }
func lastProcessID() int { return 0 }

func inspect(int) status       { return status{} }
func environmentOf(int) []byte { return nil }

func hasOpen(int, fs.FileInfo) (open, known bool) { return false, false }
