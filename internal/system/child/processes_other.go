//go:build unix && !linux && !darwin

package child

import "io/fs"

// On these systems, a command is known only as its own process group.

func processIDs() []int  { return nil }
func lastProcessID() int { return 0 }

func inspect(int) status       { return status{} }
func environmentOf(int) []byte { return nil }

func hasOpen(int, fs.FileInfo) (open, known bool) { return false, false }
